// What `berth eval` does: gathers local files, runs the code, and shows and saves what came back.
import { mkdir, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { text } from "node:stream/consumers";
import type { EvalResult, EvalSettings } from "@berth/sdk";
import { LIMITS } from "../contract/limits.ts";
import { formatSize } from "../contract/units.ts";
import { unless } from "../lib/system-errors.ts";
import { connect } from "./client.ts";
import { UsageError } from "./failure.ts";
import type { JsonFlag } from "./flags.ts";
import { note, printJson, write } from "./text/print.ts";

export interface EvalFlags extends JsonFlag, Omit<EvalSettings, "files" | "stdin" | "env"> {
  bash?: string;
  ts?: string;
  e?: Record<string, string>;
  file?: string[];
  out?: string;
  interactive?: boolean;
}

/** A request is JSON, in which bytes grow by a third. */
const MOST_BYTES = (LIMITS.jsonBodyBytes * 3) / 4;

async function gather(given: string[]): Promise<Record<string, Uint8Array>> {
  const files = new Map<string, Uint8Array>();
  let bytes = 0;
  for (const argument of given) {
    const [, name, path = argument] = /^([^=]+)=(.+)$/.exec(argument) ?? [];
    const found = await unless("ENOENT", stat(path));
    if (!found) throw new UsageError(`there is no file ${path}`, "--file takes PATH, or NAME=PATH");
    const entries = found.isDirectory() ? await readdir(path, { recursive: true, withFileTypes: true }) : undefined;
    for (const source of entries
      ?.filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name)) ?? [path]) {
      bytes += (await stat(source)).size;
      if (bytes > MOST_BYTES)
        throw new UsageError(`the files are more than ${formatSize(MOST_BYTES)}`, "use a machine: berth run");
      files.set(join(name ?? basename(path), relative(path, source)).replaceAll(sep, "/"), await readFile(source));
    }
  }
  return Object.fromEntries(files);
}

async function save(files: EvalResult["files"], directory: string): Promise<void> {
  for (const [name, content] of Object.entries(files)) {
    const path = resolve(directory, name);
    if (relative(directory, path).split(sep)[0] === "..") throw new Error(`${name} would land outside ${directory}`);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content);
  }
}

async function show(result: EvalResult, saved: boolean): Promise<void> {
  await write(process.stdout, result.stdout);
  await write(process.stderr, result.stderr);
  const { value } = result;
  if (value !== undefined)
    await write(process.stdout, `${typeof value === "string" ? value : JSON.stringify(value)}\n`);
  if (result.truncated) note("berth: output past the limit was dropped");
  for (const target of result.denied) note(`berth: the gateway refused ${target}`);
  const changed = Object.keys(result.files);
  if (changed.length > 0 && !saved)
    note(`berth: it wrote ${changed.slice(0, 5).join(", ")}; --out DIR saves its files`);
  if (result.reason) note(`berth: ${result.reason}`);
}

export async function evaluate({ bash, ts, file = [], out, interactive, json, ...flags }: EvalFlags): Promise<number> {
  const given = bash ?? ts;
  if (given === undefined) throw new UsageError("eval needs --bash or --ts", "berth eval --ts '1 + 1'");
  if (given === "-" && interactive) throw new UsageError("stdin cannot be both the code and its input", "leave out -i");
  const code = given === "-" ? await text(process.stdin) : given;
  const { e: env, timeout, memory, allow, deny } = flags;
  const result = await connect().eval({
    ...(bash === undefined ? { ts: code } : { bash: code }),
    env,
    timeout,
    memory,
    allow,
    deny,
    files: await gather(file),
    stdin: interactive ? await text(process.stdin) : undefined,
  });
  if (out !== undefined) await save(result.files, out);
  const asJson = (content: string | Uint8Array): unknown =>
    typeof content === "string" ? content : { base64: Buffer.from(content).toString("base64") };
  const files = Object.entries(result.files).map(([name, content]) => [name, asJson(content)]);
  await (json ? printJson({ ...result, files: Object.fromEntries(files) as object }) : show(result, out !== undefined));
  return result.exitCode;
}
