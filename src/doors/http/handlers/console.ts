import { consoleRoutes } from "../../../contract/api/console.ts";
import { createConsoleLink } from "../../../core/console/sessions.ts";
import { implement } from "../endpoint.ts";

export const consoleLinks = implement(consoleRoutes, {
  createConsoleLink: ({ core, caller, body }) => createConsoleLink(core, caller, body),
});
