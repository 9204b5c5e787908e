// A command's output can make an answer of 200 MB, and nothing else could run while that was encoded in one piece.
import { KiB } from "../../contract/units.ts";

const SLICE = 256 * KiB;

const isLong = (value: unknown): value is string => typeof value === "string" && value.length > SLICE;

export const hasLongText = (answer: unknown): answer is object =>
  typeof answer === "object" && answer !== null && !Array.isArray(answer) && Object.values(answer).some(isLong);

/** Its JSON, with a turn for other work after each slice of a long text. */
export async function* jsonInSlices(answer: object): AsyncGenerator<Buffer> {
  let separator = "{";
  for (const [name, value] of Object.entries(answer)) {
    if (value === undefined) continue;
    yield Buffer.from(`${separator}${JSON.stringify(name)}:${isLong(value) ? '"' : JSON.stringify(value)}`);
    separator = ",";
    if (!isLong(value)) continue;
    // A surrogate pair that is cut in two is written as two escapes, which a reader joins.
    for (let at = 0; at < value.length; at += SLICE) {
      yield Buffer.from(JSON.stringify(value.slice(at, at + SLICE)).slice(1, -1));
      await new Promise(setImmediate);
    }
    yield Buffer.from('"');
  }
  yield Buffer.from("}");
}
