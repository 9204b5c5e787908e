/** Lets loops sleep until some state changes, and then look again. */
export function createChanges(): { next(): Promise<void>; announce(): void } {
  let pending: PromiseWithResolvers<void> | undefined;
  return {
    next: () => (pending ??= Promise.withResolvers()).promise,
    announce() {
      pending?.resolve();
      pending = undefined;
    },
  };
}
