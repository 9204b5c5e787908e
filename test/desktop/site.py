# A site with a login, a form, dialogs and a frame of another site.
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGES = {
    "/": """<title>Shop</title><h1>Shop</h1><p>Hello, WHO
<form method=post action=/login><label>Name <input name=name></label>
<label>Password <input name=password type=password autofocus></label><button>Log in</button></form>
<p id=kept></p><script>kept.textContent = "kept: " + localStorage.who
document.forms[0].onsubmit = (event) => { localStorage.who = event.target.name.value }</script>
<a href=/form target=_blank>Order</a>""",
    "/form": """<title>Order</title><p id=out>nothing yet</p>
<select aria-label=Size onchange="out.textContent = 'size ' + value"><option>Small<option value=l>Large</select>
<input type=file aria-label=Photo onchange="out.textContent = 'file ' + files[0].name">
<input type=date aria-label=Day onchange="out.textContent = 'day ' + value">
<input aria-label=Note value=old onkeydown="out.textContent = 'key ' + event.key">
<button onclick="out.textContent = 'said ' + prompt('Who?')">Ask</button>
<button onclick="setTimeout(() => out.textContent = 'at last', 600)">Later</button>
<button onclick="textContent = 'Count ' + ++window.count; fetch('/counted'); for (t = Date.now(); Date.now() - t < 700;);">Count</button>
<div style="position: relative"><button>Hidden</button><div style="position: absolute; inset: 0">Veil</div></div>
<script>count = 0; onscroll = () => document.title = "Scrolled"</script>
<div style="height: 2000px"></div><iframe src="http://127.0.0.1:8000/frame" style="margin-left: 200px"></iframe>""",
    "/styled": """<p id=out>Price: <b>5</b>, or <a href=/>less</a> today</p>
<label><input type=checkbox style="opacity: 0; position: absolute; width: 0; height: 0">Agree</label>
<input type=checkbox id=news style="position: absolute; left: -9999px"><label for=news>News</label>
<button aria-disabled=true>Off</button><button style="pointer-events: none">Numb</button>
<input type=number aria-label=Amount>
<input type=file id=file hidden onchange="out.textContent = 'file ' + files[0].name">
<button onclick="file.click()">Attach</button><button>Idle</button>""",
    "/frame": """<button onclick="textContent = 'Paid'">Pay</button>""",
}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        who = self.headers.get("Cookie", "who=stranger").split("=")[1]
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(("<!doctype html>" + PAGES.get(self.path, "")).replace("WHO", who).encode())

    def do_POST(self):
        fields = dict(
            pair.split("=") for pair in self.rfile.read(int(self.headers["Content-Length"])).decode().split("&")
        )
        self.send_response(303)
        if fields["password"] == "hunter2":
            self.send_header("Set-Cookie", f"who={fields['name'] or 'person'}; HttpOnly")
        self.send_header("Location", "/")
        self.end_headers()


ThreadingHTTPServer(("127.0.0.1", 8000), Site).serve_forever()
