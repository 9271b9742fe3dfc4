#!/usr/bin/env node
// Write the decision, wait until it is durable, and only then act. See docs/gate.md.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

/** The call must not be made. Its attempt is on record. */
export class RefusedError extends Error {}

/** A `record --ack --gate` beside this program. Calls to `record` may overlap. */
export class Gate {
  #process;
  #acks;
  #ended;

  /** @param {string[]} flags */
  constructor(flags = [], program = "agentaudit") {
    const args = ["record", "--ack", "--gate", ...flags];
    this.#process = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
    this.#acks = createInterface({ input: this.#process.stdout })[Symbol.asyncIterator]();
    this.#ended = new Promise((resolve) => this.#process.on("close", resolve).on("error", resolve));
    // A failed write shows as an answer that never comes.
    this.#process.stdin.on("error", () => {});
  }

  /**
   * Resolves to the event's id once it is durable. After any rejection, do not act.
   * @param {string} kind
   * @param {object} fields
   * @returns {Promise<string>}
   */
  async record(kind, fields) {
    this.#process.stdin.write(JSON.stringify({ ...fields, kind }) + "\n");
    const { value, done } = await this.#acks.next();
    if (done) {
      const cause = await this.#ended;
      throw new Error("agentaudit has stopped, so nothing can be recorded", { cause });
    }
    const { id, refused, missing } = JSON.parse(value);
    if (refused.length > 0) throw new RefusedError(`${id} lacks ${missing.join(", ")}`);
    return id;
  }

  async close() {
    this.#process.stdin.end();
    await this.#ended;
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const gate = new Gate(["--require", "3,4"]);
  await gate.record("context", { source_type: "user_prompt", content: "Restart the web pods." });
  const action = { tool: "restart", args: { app: "web" }, tool_schema: { type: "object" } };
  for (const policy of [{ decision: "allow", version: "218", rule_id: "routine" }, {}]) {
    try {
      const decision = await gate.record("decision", { action, policy });
      console.log("restarting");
      await gate.record("outcome", { decision_id: decision, result: "restarted" });
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      console.log("refused:", error.message);
    }
  }
  await gate.close();
}
