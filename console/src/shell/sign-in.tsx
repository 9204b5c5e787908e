import { useState } from "react";
import { signIn, whySignedOut } from "../api/session.ts";
import { answersIn } from "../ui/dialog.tsx";
import { Field } from "../ui/fields.tsx";
import { useTitle } from "../ui/page.tsx";
import { Problem } from "../ui/problem.tsx";
import { Copyable } from "../ui/text.tsx";
import { Logo } from "./sidebar.tsx";

export function SignIn() {
  const why = whySignedOut.use();
  const [busy, setBusy] = useState(false);
  useTitle("Sign in");
  return (
    <main className="sign-in">
      <form
        className="card"
        onSubmit={(event) => {
          event.preventDefault();
          setBusy(true);
          signIn("Bearer", answersIn(event.currentTarget).text("key") ?? "")
            .catch(whySignedOut.set)
            .finally(() => setBusy(false));
        }}
      >
        <h1 className="row">
          <Logo /> Sign in to Berth
        </h1>
        {why !== undefined && <Problem error={why} />}
        <p className="muted">Run this in a terminal for a link that signs you in.</p>
        <Copyable text="berth console" />
        <hr />
        <Field
          label="Or paste an API key"
          name="key"
          type="password"
          placeholder="berth_…"
          required
          help="The key is not stored. It is traded for a session of 12 hours."
        />
        {!isSecureContext && (
          <p className="warn">This page is not on HTTPS, so all crosses the network in the clear.</p>
        )}
        <button type="submit" className="button primary" aria-busy={busy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
