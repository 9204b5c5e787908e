import { serviceRoutes } from "../../../contract/api/services.ts";
import { addService, removeService, restartService } from "../../../core/services/change.ts";
import { readServiceLogs } from "../../../core/services/logs.ts";
import { listServices } from "../../../core/services/status.ts";
import { implement } from "../endpoint.ts";

export const services = implement(serviceRoutes, {
  addService: ({ core, caller, params, body, signal }) => addService(core, caller, params.machine, body, signal),
  listServices: ({ core, caller, params }) => listServices(core, caller, params.machine),
  removeService: ({ core, caller, params }) => removeService(core, caller, params.machine, params.service),
  restartService: ({ core, caller, params, body, signal }) =>
    restartService(core, caller, params.machine, { name: params.service, ...body }, signal),
  async readServiceLogs({ core, caller, params, query, signal }) {
    const chunks = await readServiceLogs(core, caller, params.machine, { name: params.service, ...query }, signal);
    return (async function* encoded() {
      for await (const { data, cursor } of chunks) yield { data: Buffer.from(data).toString("base64"), cursor };
    })();
  },
});
