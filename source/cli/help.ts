export const help = `Inkling: a coding assistant for the terminal.

Usage
  inkling [prompt]       Chat in the terminal
  inkling -p [prompt]    Answer and exit; also when stdin or stdout is not a terminal
  inkling undo | redo    Take back, or restore, the last turn's file changes
  inkling doctor         Check the set-up, and say how to mend it
  inkling acp            Work for an editor, over the Agent Client Protocol
  inkling serve          Take prompts over HTTP, from this machine only

Options
  -m, --model [PROVIDER/]ID  The model (or OPENAI_MODEL); -m local downloads one
                             and runs it here, with no server or key
      --base-url URL         An OpenAI-compatible server (or OPENAI_BASE_URL)
      --mode MODE            plan, ask, edit (default), auto or full
      --allow RULE           Allow without asking, such as 'Edit(src/**)'; repeatable
      --deny RULE            Never allow; repeatable
      --check COMMAND        A turn that changes files is not done until this passes
  -c, --continue             Go on with this project's latest conversation
  -r, --resume [ID]          Go on with a chosen one
      --trust                Use this project's own settings and tools without asking
      --tool-calls FORMAT    auto (default), native or text
      --context-window N     The model's window, in tokens
      --max-steps N          Model requests a turn (default 100)
      --output-format FORMAT text (default), json or stream-json
      --force                For undo and redo: overwrite later edits
      --port N               For serve: 16395 by default, or 0 for any free port
  -h, --help
  -v, --version

Examples
  inkling -m local
  inkling --base-url http://localhost:8080/v1 -m my-model
  inkling -p "add an MIT licence file"
  git diff | inkling -p "review this"

Exit codes
  0 done, 1 failed, 2 bad usage or settings, 3 an action lacked permission,
  4 step or repeat limit, 130 interrupted
`;
