// Tlogcheck checks agentaudit's notes and proofs with the packages behind Go's checksum database.
//
//	tlogcheck KEY checkpoint CHECKPOINT
//	tlogcheck KEY seal SEAL
//	tlogcheck KEY inclusion PROOF RECORD
//	tlogcheck KEY consistency PROOF OLD_CHECKPOINT
//
// It prints the size of the tree that it accepted. It exits 1 if it rejects the files, and 2 if it
// could not check them.
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type checkpoint struct {
	origin string
	tlog.Tree
}

func openCheckpoint(text string, keys note.Verifiers) (c checkpoint, err error) {
	opened, err := note.Open([]byte(text), keys)
	if err != nil {
		return c, err
	}
	// tlog.ParseTree knows only the origin of Go's own log.
	var root string
	if _, err = fmt.Sscanf(opened.Text, "%s\n%d\n%s\n", &c.origin, &c.N, &root); err != nil {
		return c, err
	}
	c.Hash, err = tlog.ParseHash(root)
	return c, err
}

func checkSeal(text string, keys note.Verifiers) (checkpoint, error) {
	const opening = "agentaudit segment v1\n"
	first, second, _ := strings.Cut(text, opening)
	if _, err := note.Open([]byte(opening+second), keys); err != nil {
		return checkpoint{}, err
	}
	return openCheckpoint(first, keys)
}

// A proof is a number, a hash to a line, an empty line, and a checkpoint.
type proof struct {
	number int64
	hashes []tlog.Hash
	checkpoint
}

func openProof(text, opening string, keys note.Verifiers) (p proof, err error) {
	if !strings.HasPrefix(text, opening) {
		return p, errors.New("not this kind of proof")
	}
	body, signed, _ := strings.Cut(text[len(opening):], "\n\n")
	lines := strings.Split(body, "\n")
	if p.number, err = strconv.ParseInt(lines[0], 10, 64); err != nil {
		return p, err
	}
	for _, line := range lines[1:] {
		hash, err := tlog.ParseHash(line)
		if err != nil {
			return p, err
		}
		p.hashes = append(p.hashes, hash)
	}
	p.checkpoint, err = openCheckpoint(signed, keys)
	return p, err
}

func checkInclusion(text, record string, keys note.Verifiers) (checkpoint, error) {
	p, err := openProof(text, "c2sp.org/tlog-proof@v1\nindex ", keys)
	if err != nil {
		return p.checkpoint, err
	}
	leaf := tlog.RecordHash([]byte(record[:strings.LastIndex(record, `,"hash":"`)]))
	return p.checkpoint, tlog.CheckRecord(p.hashes, p.N, p.Hash, p.number, leaf)
}

func checkConsistency(text, earlier string, keys note.Verifiers) (checkpoint, error) {
	old, err := openCheckpoint(earlier, keys)
	if err != nil {
		return old, err
	}
	p, err := openProof(text, "old ", keys)
	if err != nil {
		return old, err
	}
	if p.origin != old.origin || p.number != old.N {
		return old, errors.New("the proof starts from another checkpoint")
	}
	return p.checkpoint, tlog.CheckTree(p.hashes, p.N, p.Hash, old.N, old.Hash)
}

func exitIf(err error, status int) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(status)
	}
}

func read(argument int) string {
	bytes, err := os.ReadFile(os.Args[argument])
	exitIf(err, 2)
	return string(bytes)
}

func main() {
	verifier, err := note.NewVerifier(os.Args[1])
	exitIf(err, 2)
	keys := note.VerifierList(verifier)

	var accepted checkpoint
	switch os.Args[2] {
	case "checkpoint":
		accepted, err = openCheckpoint(read(3), keys)
	case "seal":
		accepted, err = checkSeal(read(3), keys)
	case "inclusion":
		accepted, err = checkInclusion(read(3), read(4), keys)
	case "consistency":
		accepted, err = checkConsistency(read(3), read(4), keys)
	default:
		exitIf(fmt.Errorf("unknown check %q", os.Args[2]), 2)
	}
	exitIf(err, 1)
	fmt.Println(accepted.N)
}
