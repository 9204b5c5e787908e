import "./styles/index.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { RouterProvider } from "@tanstack/react-router";
import { useEffect } from "react";
import { createRoot } from "react-dom/client";
import { queryClient } from "./api/queries.ts";
import { signIn, token, whySignedOut } from "./api/session.ts";
import { createConsoleRouter } from "./router.tsx";
import { SignIn } from "./shell/sign-in.tsx";
import { applyTheme } from "./shell/theme.ts";
import { closeDialog } from "./ui/dialog.tsx";
import { complain } from "./ui/toasts.tsx";

const codeInAddress = () => new URLSearchParams(location.hash.slice(1)).get("code");

applyTheme();
const code = codeInAddress();
if (code) {
  history.replaceState(null, "", location.pathname + location.search);
  // With an older session in place, the person must still learn that they are not who the link was for.
  await signIn("Code", code).catch(token.get() ? complain : whySignedOut.set);
}
// A link that is pasted over the page that it names loads nothing by itself.
addEventListener("hashchange", () => codeInAddress() && location.reload());

const router = createConsoleRouter();

function Console() {
  const isSignedIn = token.use() !== null;
  useEffect(() => {
    if (isSignedIn) return;
    closeDialog();
    queryClient.clear();
  }, [isSignedIn]);
  if (!isSignedIn) return <SignIn />;
  return (
    <QueryClientProvider client={queryClient}>
      <RouterProvider router={router} />
    </QueryClientProvider>
  );
}

createRoot(document.getElementById("root") ?? document.body).render(<Console />);
