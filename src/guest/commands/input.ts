import { BerthError } from "../../contract/errors.ts";
import type { Params } from "../../contract/guest/calls.ts";
import { codeOf } from "../failures.ts";
import type { Descriptor } from "../linux/descriptor.ts";

const MAX_WRITERS = 1024;
const [END_OF_FILE, NEWLINE, RETURN] = [4, 10, 13];

export interface Input {
  /** Resolves to whether the command still takes input. Deliveries keep their order and never interleave. */
  deliver(request: Omit<Params<"input">, "id">, content: AsyncIterable<Uint8Array>): Promise<boolean>;
  /** The command has ended. */
  close(): void;
}

export function createInput(stdin: Descriptor, options: { terminal: boolean }): Input {
  const delivered = new Map<string, number>();
  let turn: Promise<unknown> = Promise.resolve();
  let open = true;
  let midLine = false;

  function close(): void {
    open = false;
    // A terminal's one descriptor carries the output too.
    if (!options.terminal) stdin.close();
  }

  async function copy(from: Params<"input">["from"], content: AsyncIterable<Uint8Array>): Promise<void> {
    let taken = from ? (delivered.get(from.writer) ?? 0) : 0;
    let repeated = taken - (from?.offset ?? 0);
    if (repeated < 0) {
      const hint = `Send the input again from offset ${taken}.`;
      throw new BerthError("conflict", `the command has only ${taken} bytes of this writer's input`, {
        hint,
        field: "offset",
      });
    }
    for await (const piece of content) {
      const fresh = piece.subarray(Math.min(repeated, piece.length));
      repeated -= piece.length - fresh.length;
      if (!open) return;
      await stdin.write(fresh, (count) => {
        taken += count;
        if (from) remember(from.writer, taken);
      });
      if (fresh.length > 0) midLine = fresh.at(-1) !== NEWLINE && fresh.at(-1) !== RETURN;
    }
  }

  /** The writer that has been quiet for longest is forgotten first. */
  function remember(writer: string, count: number): void {
    delivered.delete(writer);
    delivered.set(writer, count);
    for (const oldest of delivered.keys().take(Math.max(0, delivered.size - MAX_WRITERS))) delivered.delete(oldest);
  }

  const deliver: Input["deliver"] = async (request, content) => {
    try {
      if (open) await copy(request.from, content);
      if (!open || !request.close) return open;
      // A terminal cannot be half closed, so this types ^D. In mid-line the first one only ends the line.
      if (options.terminal) await stdin.write(new Uint8Array(midLine ? 2 : 1).fill(END_OF_FILE));
      else close();
      midLine = false;
    } catch (error) {
      if (!["EPIPE", "EBADF", "EIO"].includes(codeOf(error) ?? "")) throw error;
      close();
    }
    return open;
  };

  return {
    deliver(request, content) {
      const result = turn.then(() => deliver(request, content));
      turn = Promise.allSettled([result]);
      return result;
    },
    close,
  };
}
