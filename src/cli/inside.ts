// `berth` inside a machine. The server decides what it may do; this only finds the door, and keeps the help short.
import { Help } from "commander";
import { INSIDE_DOOR } from "../contract/network/addresses.ts";
import { useDefaults } from "./client.ts";
import { buildProgram } from "./program.ts";
import { runProgram } from "./run-program.ts";

const SHOWN = new Set([
  ..."task checkpoint decide decisions tried brief once timeline effects version help".split(" "),
  ..."fork snapshot snapshots ls inspect rm sleep resume exec ps logs wait kill cp".split(" "),
]);

const footer = `
This is the berth inside a machine. It needs no key, and reaches this machine's own task:
  berth brief
  berth checkpoint save '{"done": ["schema"], "next": "api"}'

If the machine was given --self-fork, it also reaches its own forks. \`self\` is this machine:
  berth fork self try --count 3
  berth exec try-1 -- npm test`;

// With a URL of the user's, it is an ordinary client of that server.
const named = process.env.BERTH_URL;
if (!named || named.replace(/\/$/, "") === `http://${INSIDE_DOOR.name}`) {
  // By address, so that it works whatever the machine has done to its resolver. A server may be restarting.
  useDefaults({ url: `http://${INSIDE_DOOR.address}`, retry: { firstContact: 30 } });
  process.env.BERTH_TASK ||= "self";
}

const program = buildProgram({ footer });
program.configureHelp({
  ...program.configureHelp(),
  visibleCommands: (command) => new Help().visibleCommands(command).filter((each) => SHOWN.has(each.name())),
});
await runProgram(program);
