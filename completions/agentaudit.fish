# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_agentaudit_global_optspecs
    string join \n store= key= config= h/help V/version
end

function __fish_agentaudit_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_agentaudit_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_agentaudit_using_subcommand
    set -l cmd (__fish_agentaudit_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c agentaudit -n "__fish_agentaudit_needs_command" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_needs_command" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_needs_command" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -s V -l version -d 'Print version'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "record" -d 'Add events, transcripts or conversations to the store'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "hook" -d 'Record Claude Code\'s prompts, calls and results as they happen'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "proxy" -d 'Record every call between an MCP client and its stdio server'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "runs" -d 'List the runs, newest first'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "search" -d 'Find records by their text, tool, agent or time'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "reconstruct" -d 'Show what happened in a run, or what an agent saw when it made a decision'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "inject-scan" -d 'Find prompt injections in what agents read, and say whether they obeyed'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "trace" -d 'Trace an action back to the text that it came from, or a text on to all that it touched'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "diff" -d 'Compare two decisions, or two runs'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "show" -d 'Print one record, its proof, or a piece of content'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "replay" -d 'Give a command what an agent saw, and check whether it decides the same'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "seal" -d 'Check what is new since the last seal, then keep and print a signed checkpoint'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "verify" -d 'Prove that stores, segments or a bundle are unaltered'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "export" -d 'Write one run\'s evidence to a file that can be verified and read anywhere'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "key" -d 'Print the public key, for those who verify'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "check" -d 'Report what the last 24 hours leave unanswered, and alert on what has changed'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "stats" -d 'Show how much the store holds, how fast it grows, and what each agent used'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "rotate" -d 'Close finished segments, compress or archive old ones, and expire what you no longer keep'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "erase" -d 'Erase a run, a piece of content, or everything that holds some text'
complete -c agentaudit -n "__fish_agentaudit_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l from -d 'Find and import your transcripts from this program' -r -f -a "claude\t'Claude Code\'s transcripts, in ~/.claude or $CLAUDE_CONFIG_DIR'
codex\t'Codex\'s rollouts, in ~/.codex or $CODEX_HOME'"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l run-id -d 'The run of events that name none' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l format -d 'Read the input as this format, whatever its fields suggest' -r -f -a "native\t'agentaudit\'s own events'
claude-code\t'Claude Code transcripts'
claude-stream\t'The output of `claude --output-format stream-json`'
claude-hooks\t'The payloads of Claude Code\'s hooks'
codex\t'Codex rollouts'
codex-exec\t'The output of `codex exec --json`'
otlp\t'OpenTelemetry spans and logs as OTLP/JSON'
messages\t'Conversations in the shape of OpenAI Chat, OpenAI Responses or Anthropic Messages'
flat\t'Flat decision events that point to state snapshot files'
provenance\t'Context records, and decision records that cite them'
evidence\t'Evidence records with a hash chain of their own'"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l snapshot -d 'Record this directory tree as the state in which each run starts' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l state-dir -d 'Also take the state files that events point to from below this folder' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l require -d 'The questions that the gate requires, such as 1,3,4' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l tools -d 'Gate only the tools that match these patterns, such as \'sql,kubectl_*\'' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l ack -d 'Print a line of JSON for each event, once it is durable'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l gate -d 'Refuse a tool call that leaves a required question open, and record the attempt'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l no-content -d 'Keep the hashes of content, but not the content'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l mask-personal-data -d 'Also replace e-mail addresses, phone numbers, IBANs and other personal data'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -l json -d 'Print what was recorded as JSON'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand record" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand hook" -l require -d 'The questions that the gate requires, such as 1,3,4' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand hook" -l tools -d 'Gate only the tools that match these patterns, such as \'sql,kubectl_*\'' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand hook" -l set -d 'State what a call does not say of itself, such as policy.version=218 (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand hook" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand hook" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand hook" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand hook" -l print-config -d 'Print the settings that make Claude Code run this command, with the other flags given'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand hook" -l gate -d 'Refuse a tool call that leaves a required question open, and record the attempt'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand hook" -l no-content -d 'Keep the hashes of content, but not the content'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand hook" -l mask-personal-data -d 'Also replace e-mail addresses, phone numbers, IBANs and other personal data'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand hook" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand proxy" -l run-id -d 'The run to record into [default: a new one]' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand proxy" -l require -d 'The questions that the gate requires, such as 1,3,4' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand proxy" -l tools -d 'Gate only the tools that match these patterns, such as \'sql,kubectl_*\'' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand proxy" -l set -d 'State what a call does not say of itself, such as policy.version=218 (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand proxy" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand proxy" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand proxy" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand proxy" -l gate -d 'Refuse a tool call that leaves a required question open, and record the attempt'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand proxy" -l no-content -d 'Keep the hashes of content, but not the content'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand proxy" -l mask-personal-data -d 'Also replace e-mail addresses, phone numbers, IBANs and other personal data'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand proxy" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l limit -d 'List at most this many [default: 40, or all with --json]' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l run -d 'Only this run' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l agent -d 'Only this agent; * stands for any text (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l tool -d 'Only calls of this tool, and their results (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l model -d 'Only this model, by its name or words of it, such as sonnet (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l kind -d 'Only records of this kind (repeatable)' -r -f -a "context\t''
decision\t''
outcome\t''
compaction\t''
event\t''
unparsed\t''
recovery\t''
gap\t''
replacement\t''
retention\t''
erasure\t''
acknowledgement\t''
archival\t''"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l since -d 'Only from this time on: RFC 3339, a date, or an age such as 2h' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l until -d 'Only up to this time' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l json -d 'Print a line of JSON for each run'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -l errors -d 'Only records that report a failure'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand runs" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l in -d 'Look only in this part of each record' -r -f -a "action\t'What the agent did: a call\'s tool and arguments, or a decision\'s value'
content\t'What it read, wrote and held: context, results, answers, prompts and state'"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l limit -d 'Stop after this many records' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l run -d 'Only this run' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l agent -d 'Only this agent; * stands for any text (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l tool -d 'Only calls of this tool, and their results (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l model -d 'Only this model, by its name or words of it, such as sonnet (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l kind -d 'Only records of this kind (repeatable)' -r -f -a "context\t''
decision\t''
outcome\t''
compaction\t''
event\t''
unparsed\t''
recovery\t''
gap\t''
replacement\t''
retention\t''
erasure\t''
acknowledgement\t''
archival\t''"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l since -d 'Only from this time on: RFC 3339, a date, or an age such as 2h' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l until -d 'Only up to this time' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l regex -d 'Take the text as a regular expression, which matches within a line'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l json -d 'Print each record as it is stored, one to a line'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -l errors -d 'Only records that report a failure'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand search" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand reconstruct" -l run -d 'The run that the decision is in' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand reconstruct" -l at -d 'Show the run\'s window at this moment: RFC 3339, a time of day in UTC, or an age such as 2h' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand reconstruct" -l out -d 'Also write the records and their content to this folder' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand reconstruct" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''
html\t'One web page that loads nothing'
markdown\t'A section for a postmortem'"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand reconstruct" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand reconstruct" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand reconstruct" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand reconstruct" -l full -d 'Show content whole, and an import\'s bookkeeping too'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand reconstruct" -l json -d 'Print the result as JSON'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand reconstruct" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l fail-on -d 'Exit with 1 at this verdict or a worse one' -r -f -a "suspicious\t'Weak signs, or strong ones that have an innocent explanation'
injected\t'An instruction was planted in what the agent read'
acted_on\t'A later call or answer carries what it asked for'"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l rules -d 'Add the rules in this TOML file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l allow -d 'Pass over the content that has this SHA-256 (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l shard -d 'Scan only part I of N of the runs; the parts together find all that one scan would' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l run -d 'Only this run' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l agent -d 'Only this agent; * stands for any text (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l tool -d 'Only calls of this tool, and their results (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l model -d 'Only this model, by its name or words of it, such as sonnet (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l kind -d 'Only records of this kind (repeatable)' -r -f -a "context\t''
decision\t''
outcome\t''
compaction\t''
event\t''
unparsed\t''
recovery\t''
gap\t''
replacement\t''
retention\t''
erasure\t''
acknowledgement\t''
archival\t''"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l since -d 'Only from this time on: RFC 3339, a date, or an age such as 2h' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l until -d 'Only up to this time' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l suspicious -d 'Show weak signs too'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l full -d 'Show every passage whole'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l json -d 'Print a line of JSON for each run with findings, weak ones included'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -l errors -d 'Only records that report a failure'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand inject-scan" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand trace" -l file -d 'Trace this file forwards, by its content and by its path' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand trace" -l text -d 'Trace this text forwards, in whatever holds it' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand trace" -l run -d 'The run that the id is in' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand trace" -l depth -d 'Go no further than this many decisions upstream, or hops downstream' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand trace" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''
mermaid\t''"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand trace" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand trace" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand trace" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand trace" -l full -d 'Show every part, source and run'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand trace" -l json -d 'The same as --format json'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand trace" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand diff" -l run -d 'The run that the decisions are in; give it twice for A\'s and then B\'s' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand diff" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand diff" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand diff" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand diff" -l full -d 'Show every difference, whole'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand diff" -l json -d 'Print the result as JSON'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand diff" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand show" -l run -d 'The run that the record is in' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand show" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand show" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand show" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand show" -l proof -d 'Print the record\'s inclusion proof, in the C2SP tlog-proof format'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand show" -l json -d 'Print the record as it is stored, or content as a JSON object'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand show" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand replay" -l run -d 'The run that the decision is in' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand replay" -l times -d 'Run the command this many times, and count how often the decision repeats' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand replay" -l without -d 'Leave out this item of the window, by its id or URI; or prompt, template or state (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand replay" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand replay" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand replay" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand replay" -l full -d 'Show every difference, whole'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand replay" -l json -d 'Print the result as JSON'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand replay" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand seal" -l anchor -d 'Also write the checkpoint to a folder or s3://BUCKET/PREFIX, or post it to https://… (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand seal" -l acknowledge -d 'First put all present damage on the record, so that `verify` lists it but no longer fails' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand seal" -l extends -d 'Print, before the checkpoint, the proof that it extends the earlier one in this file' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand seal" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand seal" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand seal" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand seal" -l json -d 'Print the checkpoint as JSON'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand seal" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -l anchor -d 'Prove that the log extends the checkpoints kept here (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -l max-age -d 'Fail if the newest anchor is older than this, such as 2h' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -l through -d 'Fail unless the segments reach this day' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -l shard -d 'Do part I of the work in N; together, the N parts check all that one process would' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -l format -d 'How to print the result' -r -f -a "text\t''
json\t''
junit\t''"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -l records-only -d 'Leave content unchecked, for logs kept without it'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -l chain-only -d 'Check only the hash chain of another program\'s unsigned evidence records'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -l json -d 'Print the result as JSON'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand verify" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand export" -s o -l output -d 'The file to write; one that exists is replaced only if it is a bundle, or empty' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand export" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand export" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand export" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand export" -l no-content -d 'Leave out prompts, documents and results; their hashes stay, as do arguments and URIs'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand export" -l json -d 'Print what was written as JSON'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand export" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand key" -l generate -d 'Make a new key file, to mount in containers, and print its public key' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand key" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand key" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand key" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand key" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l require -d 'Alert if a decision leaves one of these questions open, such as 1,3,4' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l stale-after -d 'Alert on any input older than this, such as 15m [default: by each source\'s own rhythm]' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l anchor -d 'Where the anchors are kept (repeatable) [default: go by the last `seal`]' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l max-age -d 'Alert if a record has waited longer than this for an anchor [default: 25h]' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l run -d 'Only this run' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l agent -d 'Only this agent; * stands for any text (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l tool -d 'Only calls of this tool, and their results (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l model -d 'Only this model, by its name or words of it, such as sonnet (repeatable)' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l kind -d 'Only records of this kind (repeatable)' -r -f -a "context\t''
decision\t''
outcome\t''
compaction\t''
event\t''
unparsed\t''
recovery\t''
gap\t''
replacement\t''
retention\t''
erasure\t''
acknowledgement\t''
archival\t''"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l since -d 'Only from this time on: RFC 3339, a date, or an age such as 2h' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l until -d 'Only up to this time' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -s q -l quiet -d 'Print nothing unless there is an alert'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l full -d 'Show every agent, every alert and whole diffs'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l json -d 'Print the report as JSON'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -l errors -d 'Only records that report a failure'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand stats" -l since -d 'Only what was recorded from this UTC day on: a date, or an age such as 7d' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand stats" -l format -d 'How to print the figures' -r -f -a "text\t''
json\t''
prometheus\t''"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand stats" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand stats" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand stats" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand stats" -l full -d 'Show every day and every agent'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand stats" -l json -d 'The same as --format json'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand stats" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l compress-after -d 'Compress segments whose newest record is this old [default: 7d]' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l content-for -d 'Drop content this old, and keep its records; with --archive, move it there instead' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l keep-for -d 'Drop whole segments this old, from archives too' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l archive -d 'Compress each closed segment, copy it to this folder or s3://BUCKET/PREFIX, and check it there' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l local-for -d 'Free the store\'s copy of archived segments this old; commands then read them from the archive' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l forget-archive -d 'Stop carrying erasure and retention into this archive, and do nothing else' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l close -d 'Close today\'s segment too'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l dry-run -d 'Show the plan, and change nothing'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -l json -d 'Print what was done as JSON'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand rotate" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand erase" -l run -d 'Every record of the run with exactly this id, and the content that no other run cites' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand erase" -l content -d 'This content, wherever it is cited; the records stay' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand erase" -l matching -d 'Every record and every piece of content that holds this text, in any case' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand erase" -l reason -d 'Why, for the record' -r
complete -c agentaudit -n "__fish_agentaudit_using_subcommand erase" -l store -d 'The store; reading commands take several, a folder of stores, a bundle, or s3://BUCKET/PREFIX' -r -f -a "(__fish_complete_directories)"
complete -c agentaudit -n "__fish_agentaudit_using_subcommand erase" -l key -d 'Trust this public key, or those in this file (repeatable)' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand erase" -l config -d 'Read this config.toml' -r -F
complete -c agentaudit -n "__fish_agentaudit_using_subcommand erase" -l yes -d 'Do not ask for confirmation'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand erase" -l dry-run -d 'Show the preview, and change nothing'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand erase" -l json -d 'Print what was erased as JSON'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand erase" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "record" -d 'Add events, transcripts or conversations to the store'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "hook" -d 'Record Claude Code\'s prompts, calls and results as they happen'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "proxy" -d 'Record every call between an MCP client and its stdio server'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "runs" -d 'List the runs, newest first'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "search" -d 'Find records by their text, tool, agent or time'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "reconstruct" -d 'Show what happened in a run, or what an agent saw when it made a decision'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "inject-scan" -d 'Find prompt injections in what agents read, and say whether they obeyed'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "trace" -d 'Trace an action back to the text that it came from, or a text on to all that it touched'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "diff" -d 'Compare two decisions, or two runs'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "show" -d 'Print one record, its proof, or a piece of content'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "replay" -d 'Give a command what an agent saw, and check whether it decides the same'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "seal" -d 'Check what is new since the last seal, then keep and print a signed checkpoint'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "verify" -d 'Prove that stores, segments or a bundle are unaltered'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "export" -d 'Write one run\'s evidence to a file that can be verified and read anywhere'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "key" -d 'Print the public key, for those who verify'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "check" -d 'Report what the last 24 hours leave unanswered, and alert on what has changed'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "stats" -d 'Show how much the store holds, how fast it grows, and what each agent used'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "rotate" -d 'Close finished segments, compress or archive old ones, and expire what you no longer keep'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "erase" -d 'Erase a run, a piece of content, or everything that holds some text'
complete -c agentaudit -n "__fish_agentaudit_using_subcommand help; and not __fish_seen_subcommand_from record hook proxy runs search reconstruct inject-scan trace diff show replay seal verify export key check stats rotate erase help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
