import { Argument, type Command } from "commander";
import { examples } from "../flags.ts";
import { write } from "../text/print.ts";

/** Each asks `berth` for the candidates, so none goes out of date. */
const SCRIPTS = {
  bash: `_berth() {
  local IFS=$'\\n'
  COMPREPLY=($("\${COMP_WORDS[0]}" __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _berth berth
`,
  zsh: `#compdef berth
_berth() {
  local -a found
  found=(\${(f)"$("\${words[1]}" __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _berth ]]; then _berth; else compdef _berth berth; fi
`,
  fish: `function __berth_complete
  set -l words (commandline -opc)
  set -l typed (commandline -ct)
  set -l found ($words[1] __complete -- $words[2..] "$typed" 2>/dev/null)
  if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$typed"; end
end
complete -c berth -f -a '(__berth_complete)'
`,
};

export function registerCompletion(program: Command): void {
  program
    .command("completion")
    .description("print a shell's script for completing commands, flags and names")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .addHelpText(
      "after",
      examples(
        "source <(berth completion bash)    # in ~/.bashrc",
        "source <(berth completion zsh)     # in ~/.zshrc, after compinit",
        "berth completion fish > ~/.config/fish/completions/berth.fish",
      ),
    )
    .action((shell: keyof typeof SCRIPTS) => write(process.stdout, SCRIPTS[shell]));

  program
    .command("__complete", { hidden: true })
    .argument("[words...]")
    .action(async (words: string[]) => (await import("../completion/complete.ts")).complete(program, words));
}
