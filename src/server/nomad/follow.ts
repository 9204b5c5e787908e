import type { z } from "zod";
import type { Answer, NomadApi } from "./api.ts";

/**
 * The latest value at a path. Each call leaves one blocking query open, so asking often costs Nomad nothing while nothing
 * changes, and there is no loop to stop. After a failure, calls wait for a fresh answer, and throw if there is none.
 */
export function follow<T>(nomad: NomadApi, path: string, shape: z.ZodType<T>): () => Promise<T> {
  let known: Answer<T> | undefined;
  let asking: Promise<Answer<T>> | undefined;

  function ask(): Promise<Answer<T>> {
    const query = nomad.read(path, shape, known?.index);
    const settle = (answer?: Answer<T>): void => {
      [known, asking] = [answer, undefined];
    };
    // The index goes too: Nomad may come back from a snapshot, with a lower one.
    query.then(settle, () => settle());
    return query;
  }

  return async () => {
    asking ??= ask();
    return (known ?? (await asking)).value;
  };
}
