// Buffered, blocking reads and writes of the walker's standard streams.
import { readSync, writeSync } from "node:fs";

const BUFFER_BYTES = 256 * 1024;

export interface Output {
  write(bytes: Buffer): void;
  flush(): void;
}

export interface Input {
  /** Up to `most` bytes, valid until the next call. None at the end. */
  read(most: number): Buffer;
}

export function openOutput(fd: number): Output {
  const buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  let filled = 0;
  function flush(): void {
    for (let done = 0; done < filled; ) done += writeSync(fd, buffer, done, filled - done);
    filled = 0;
  }
  return {
    flush,
    write(bytes) {
      for (let done = 0; done < bytes.length; ) {
        const copied = bytes.copy(buffer, filled, done);
        done += copied;
        filled += copied;
        if (filled === buffer.length) flush();
      }
    },
  };
}

export function openInput(fd: number): Input {
  const buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  let rest = buffer.subarray(0, 0);
  return {
    read(most) {
      if (rest.length === 0) rest = buffer.subarray(0, readSync(fd, buffer));
      const piece = rest.subarray(0, most);
      rest = rest.subarray(piece.length);
      return piece;
    },
  };
}
