// scripts/torture runs this, in namespaces with no uplink.
import { join } from "node:path";
import { run } from "../../src/lib/programs.ts";
import { messageOf } from "../../src/lib/system-errors.ts";
import { type Options, readOptions, USAGE } from "./options.ts";

function readOrExit(): Options {
  try {
    const options = readOptions(process.argv.slice(2));
    if (options) return options;
    console.log(USAGE);
    return process.exit(0);
  } catch (error) {
    console.error(`torture: ${messageOf(error)}\n${USAGE}`);
    return process.exit(2);
  }
}

const options = readOrExit();
const { seed, clients, seconds } = options;
const repeat = (bound: string): string => `sudo npm run torture -- --seed ${seed} --clients ${clients} ${bound}`;
console.log(`Seed ${seed}: ${repeat(seconds ? `--duration ${seconds}` : `--steps ${options.steps}`)}`);

// Here and not in the script, so that a wrong argument need not wait for it.
const cwd = join(import.meta.dirname, "../..");
await run(process.execPath, ["scripts/build.ts"], { cwd });
await run("npm", ["run", "--silent", "build", "--workspace", "sdk/typescript"], { cwd });
const { torture } = await import("./run.ts");

const stop = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => stop.abort(new Error("it was interrupted")));
const { steps, tally, findings, evidence } = await torture(options, stop.signal).catch((error: unknown) => {
  console.error(`torture: ${messageOf(error)}`);
  return process.exit(stop.signal.aborted ? 130 : 1);
});

for (const [kind, counts] of Object.entries(tally)) {
  console.log(`\n${kind}`);
  for (const name of Object.keys(counts).sort()) console.log(`${String(counts[name]).padStart(8)}  ${name}`);
}
console.log(
  findings.length > 0 ? `\nFAILED\n${findings.join("\n")}\n` : "\nNothing was lost, doubled, untrue or leaked.",
);
if (evidence) console.log(`The journal and the server's log are in ${evidence}`);
console.log(`To repeat it: ${repeat(`--steps ${steps}`)}`);
// A step that hung still holds its timers.
process.exit(findings.length > 0 ? 1 : 0);
