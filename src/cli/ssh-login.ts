import { BerthError, findLoginsOverSsh, type Login } from "@berth/sdk";
import { connect } from "./client.ts";

/** A login that works, from the user's account on the server. Undefined if the key has to be asked for. */
export async function loginOverSsh(url: string): Promise<Login | undefined> {
  for await (const login of findLoginsOverSsh(url)) {
    try {
      await connect(login).whoAmI();
      return login;
    } catch (error) {
      // A saved key may have been revoked.
      if (!(error instanceof BerthError && error.code === "unauthenticated")) throw error;
    }
  }
  return undefined;
}
