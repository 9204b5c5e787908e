import type { EvalCode, EvalResult, EvalSettings } from "./types/eval.ts";
import type { CallOptions } from "./types/values.ts";
import type { Api } from "./wire/api.ts";
import { fromBase64, toBase64 } from "./wire/bytes.ts";

type WireFile = string | { base64: string };
export type WireEvalResult = Omit<EvalResult, "files"> & { files: Record<string, WireFile> };

function mapFiles<From, To>(files: Record<string, From>, convert: (file: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(files).map(([path, file]) => [path, convert(file)]));
}

export async function evaluate(api: Api, request: EvalCode & EvalSettings & CallOptions): Promise<EvalResult> {
  const { signal, files = {}, ...rest } = request;
  const json = {
    ...rest,
    files: mapFiles(files, (file) => (typeof file === "string" ? file : { base64: toBase64(file) })),
  };
  const result: WireEvalResult = await api.json("evaluate", { json, signal });
  return {
    ...result,
    files: mapFiles(result.files, (file) => (typeof file === "string" ? file : fromBase64(file.base64))),
  };
}
