// `berth` inside a machine. The server decides what it may do; this only finds the door, and keeps the help short.
import { hostname } from "node:os";
import { type Command, Help } from "commander";
import { INSIDE_DOOR } from "../contract/network/addresses.ts";
import { useDefaults } from "./client.ts";
import { exitingAsCommand, UsageError } from "./failure.ts";
import { onceHere } from "./nouns/once.ts";
import { buildProgram } from "./program.ts";
import { runProgram } from "./run-program.ts";

const SHOWN = new Set([
  ..."task checkpoint decide decisions tried brief once timeline effects desktop version help".split(" "),
  ..."fork snapshot snapshots ls inspect rm sleep resume exec ps logs wait kill cp".split(" "),
]);

const footer = `
This is the berth inside a machine. It needs no key, and reaches this machine's own task:
  berth brief
  berth checkpoint save '{"done": ["schema"], "next": "api"}'

If the machine was given --self-fork, it also reaches its own forks. \`self\` is this machine:
  berth fork self try --count 3
  berth exec try-1 -- npm test`;

/** A machine may not command itself through the server, which would make any of its users root. This needs no such right. */
function runOwnOnceHere(root: Command): void {
  const exec = root.commands.find((command) => command.name() === "exec");
  exec?.hook("preAction", async () => {
    const [machine, argv] = exec.processedArgs as [string, string[]];
    const { once, cwd, e, interactive: _stdinIsPassedAnyway, ...others } = exec.opts();
    if (once === undefined || (machine !== "self" && machine !== hostname())) return;
    const [flag] = Object.keys(others);
    if (flag) throw new UsageError(`in its own machine, exec --once takes no --${flag}`, "it takes --cwd, -e and -i");
    await exitingAsCommand(onceHere)(once, argv, { task: "self", cwd, e });
    process.exit();
  });
}

// With a URL of the user's, it is an ordinary client of that server.
const named = process.env.BERTH_URL;
const program = buildProgram({ footer });
if (!named || named.replace(/\/$/, "") === `http://${INSIDE_DOOR.name}`) {
  // By address, so that it works whatever the machine has done to its resolver. A server may be restarting.
  useDefaults({ url: `http://${INSIDE_DOOR.address}`, retry: { firstContact: 30 } });
  process.env.BERTH_TASK ||= "self";
  runOwnOnceHere(program);
}

program.configureHelp({
  ...program.configureHelp(),
  visibleCommands: (command) => new Help().visibleCommands(command).filter((each) => SHOWN.has(each.name())),
});
await runProgram(program);
