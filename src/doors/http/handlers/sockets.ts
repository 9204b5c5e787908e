import { socketRoutes } from "../../../contract/api/sockets.ts";
import { issueTicket } from "../../../core/sockets/tickets.ts";
import { implement } from "../endpoint.ts";

export const sockets = implement(socketRoutes, {
  createSocketTicket: ({ core, caller, body }) => issueTicket(core, caller, body.path),
});
