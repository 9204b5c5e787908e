// File calls act as root, and `user` only owns what is made. Their work is done on other threads than commands' is.

import { resolve } from "node:path";
import type { Place } from "../../contract/guest/calls.ts";
import { ERRNO, systemError } from "../linux/libc.ts";
import type { Handlers } from "../serve.ts";
import { findUser, type User } from "../users.ts";
import { readFile, writeFile } from "./content.ts";
import { detailsOf } from "./details.ts";
import { describe, list, makeDirectory, move, remove } from "./entries.ts";
import { naming } from "./errors.ts";
import { readTree, writeTree } from "./trees.ts";
import { watch } from "./watch.ts";

function at<T>(place: Place, verb: string, work: (path: string, user: User) => Promise<T>): Promise<T> {
  const user = findUser(place.user);
  const path = resolve(user.home, place.path);
  return naming(verb, path, () => work(path, user));
}

export const fileHandlers = {
  readFile: (params, channel) => at(params, "read", (path) => readFile(path, params, channel)),
  writeFile: (params, channel) =>
    at(params, "write", async (path, user) => {
      // Resolving drops the slash that says so.
      if (params.path.endsWith("/")) throw systemError(ERRNO.EISDIR, "open");
      return await writeFile(
        path,
        { mode: params.mode, metadata: params.metadata, user, keepOwner: params.user === undefined },
        channel,
      );
    }),
  statFile: (params) => at(params, "describe", (path) => describe(path, params.follow)),
  fileDetails: ({ paths }) => detailsOf(paths),
  listFiles: (params) => at(params, "list", (path) => list(path, params.cursor, params.limit)),
  makeDirectory: (params) => at(params, "make", (path, user) => makeDirectory(path, params.mode, user)),
  moveFile: ({ from, to, user }) =>
    at({ path: from, user }, "move", (path, owner) => move(path, resolve(owner.home, to), owner)),
  removeFile: (params) => at(params, "remove", (path) => remove(path, params.recursive)),
  watchFiles: (params, channel) => at(params, "watch", (path) => watch(path, params, channel)),
  readTree: (params, channel) => at(params, "pack", (path) => readTree(path, channel)),
  writeTree: (params, channel) => at(params, "unpack into", (path, user) => writeTree(path, user, channel)),
} satisfies Partial<Handlers>;
