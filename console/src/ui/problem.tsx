import { AlertIcon } from "@primer/octicons-react";
import { BerthError } from "../api/client.ts";
import { capital, printableLines } from "../format.ts";

/** Hints mark commands with backticks. */
function Hint({ text }: { text: string }) {
  if (text.startsWith("berth ")) return <code>{text}</code>;
  return capital(text)
    .split("`")
    .map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part));
}

export function Problem({ error }: { error: unknown }) {
  const message = error instanceof Error ? error.message : String(error);
  const advice = error instanceof BerthError ? error.hint : "reload the page";
  // That part of the server's advice on a malformed field is for programs.
  const hint = advice.replace("; /v1/openapi.json describes each field", "");
  return (
    <div className="problem" role="alert">
      <AlertIcon className="bad" />
      <div>
        <p className="strong">{printableLines(capital(message))}</p>
        <p className="muted">
          <Hint text={printableLines(hint)} />
        </p>
      </div>
    </div>
  );
}
