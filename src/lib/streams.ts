/** Disposes of `resource` when the stream ends, fails or is left. Unlike a generator, also if it is left unread. */
export function disposingAfter<T>(source: AsyncIterable<T>, resource: Disposable): AsyncIterableIterator<T> {
  const iterator = source[Symbol.asyncIterator]();
  return {
    [Symbol.asyncIterator]() {
      return this;
    },
    async next() {
      try {
        const result = await iterator.next();
        if (result.done) resource[Symbol.dispose]();
        return result;
      } catch (error) {
        resource[Symbol.dispose]();
        throw error;
      }
    },
    async return() {
      using _resource = resource;
      await iterator.return?.();
      return { done: true, value: undefined };
    },
  };
}
