/** A place in the queue. Its holder calls `read` or `write`, and then `leave`. */
export interface Place {
  /** Resolves when every earlier write has left. */
  read(): Promise<void>;
  /** Resolves when everything earlier has left. */
  write(): Promise<void>;
  leave(): void;
}

const both = (first: Promise<void>, second: Promise<void>): Promise<void> => first.then(() => second);

/** Queries take effect in the order that they were asked, as on one connection. Only neighbouring reads overlap. */
export function createOrder(): () => Place {
  let last = { write: Promise.resolve(), any: Promise.resolve() };
  return () => {
    const before = last;
    const [notWriting, left] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    last = { write: both(before.write, notWriting.promise), any: both(before.any, left.promise) };
    return {
      read() {
        notWriting.resolve();
        return before.write;
      },
      write: () => before.any,
      leave() {
        notWriting.resolve();
        left.resolve();
      },
    };
  };
}
