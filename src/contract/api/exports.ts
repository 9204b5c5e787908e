import { z } from "zod";
import { Machine } from "./machines.ts";
import { bytes, type Routes } from "./route.ts";
import { Name } from "./values.ts";

export const exportRoutes = {
  exportMachine: {
    method: "GET",
    path: "/v1/machines/{machine}/export",
    summary: "A machine and its image as one file",
    response: bytes("application/zstd"),
  },
  importMachine: {
    method: "POST",
    path: "/v1/imports",
    summary: "Make a machine from an exported file. It arrives archived",
    query: z.strictObject({ name: Name.optional().describe("By default, the name that it had.") }),
    body: bytes("application/zstd"),
    response: Machine,
    status: 201,
    rejoins: true,
  },
} as const satisfies Routes;
