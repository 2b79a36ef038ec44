"""The projects, as their authors would have declared them. The list is fixed: none is dropped because a tool fails."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Recipe:
    manager: str
    topic: str
    dependencies: dict[str, str]
    # The lock has what was newest on this day.
    date: str = ""
    # Cargo cannot resolve as of a day, so these crates are moved back one by one, in this order.
    held: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.manager}-{self.topic}"


RECIPES = [
    Recipe("npm", "server", {"express": "4.4.0", "moment": "^2.6.0"}, "2014-06-15"),
    Recipe("npm", "views", {"express-handlebars": "^3.0.0", "marked": "^0.3.6"}, "2017-06-01"),
    Recipe("npm", "tasks", {"async": "^2.6.0", "knockout": "3.4.2"}, "2018-01-15"),
    Recipe("npm", "client", {"axios": "^0.21.1", "rc": "1.2.1"}, "2021-03-01"),
    Recipe("npm", "rpc", {"@grpc/proto-loader": "^0.5.1", "jquery": "~3.3.1"}, "2019-06-01"),
    Recipe("npm", "query", {"jsonpath": "1.0.0", "lodash": "4.17.4"}, "2018-01-15"),
    Recipe("npm", "options", {"nomnom": "^1.8.1", "base": "^0.11.1", "mustache": "2.1.3"}, "2017-06-01"),
    Recipe("pnpm", "views", {"hbs": "4.0.1", "jquery": "^3.2.1"}, "2017-06-01"),
    Recipe("pnpm", "calendar", {"moment-timezone": "^0.5.13", "lodash": "^4.17.4"}, "2017-06-01"),
    Recipe("pnpm", "styles", {"css": "^2.2.1", "markdown-it": "8.4.0"}, "2017-12-01"),
    Recipe("pnpm", "code", {"lowlight": "~1.9.1", "marked": "0.7.0"}, "2019-09-01"),
    Recipe("pnpm", "events", {"eventsource": "^1.0.5", "jszip": "^3.1.5"}, "2018-01-15"),
    Recipe("pnpm", "browser", {"fbjs": "^0.8.16", "bootstrap": "3.3.7"}, "2018-01-15"),
    Recipe("pnpm", "prompt", {"inquirer": "^3.3.0", "moment": "2.18.1"}, "2017-10-01"),
    Recipe("yarn1", "models", {"backbone": "^1.3.3", "jquery": "2.2.4"}, "2017-06-01"),
    Recipe("yarn1", "templates", {"handlebars": "^4.0.11", "rc": "^1.2.1"}, "2018-01-15"),
    Recipe("yarn1", "scraper", {"cheerio": "0.19.0", "url-parse": "1.1.9"}, "2017-06-01"),
    Recipe("yarn1", "logs", {"file-stream-rotator": "^0.2.1", "async": "~2.5.0", "chart.js": "^2.7.1"}, "2018-03-01"),
    Recipe("yarn4", "documents", {"mammoth": "1.4.2", "highlight.js": "^9.12.0"}, "2017-12-01"),
    Recipe("yarn4", "static", {"connect": "2.19.1", "ua-parser-js": "~0.6.2"}, "2014-06-15"),
    Recipe("yarn4", "graphs", {"graphlib": "^2.1.5", "moment": "~2.20.1", "select2": "^4.0.3"}, "2018-01-15"),
    Recipe("uv", "client", {"requests": "==2.22.0"}, "2019-07-01"),
    Recipe("uv", "web", {"flask": ">=2.0,<2.1", "waitress": "==2.0.0"}, "2021-07-01"),
    Recipe("uv", "site", {"django": "~=3.2.16"}, "2022-12-01"),
    Recipe("uv", "terminal", {"rich": ">=13.2", "gitpython": "==3.1.30"}, "2023-02-01"),
    Recipe("uv", "cloud", {"google-auth": "==1.6.3", "pyjwt": ">=1.7,<2"}, "2019-07-01"),
    Recipe("uv", "api", {"fastapi": "==0.88.0"}, "2022-12-15"),
    Recipe("uv", "algebra", {"sympy": ">=1.9", "mistune": ">=2.0,<3", "bottle": "==0.12.18"}, "2022-01-15"),
    Recipe("poetry", "oauth", {"requests-oauthlib": "^1.3.0"}, "2021-03-01"),
    Recipe("poetry", "web", {"flask": "2.1.2", "flask-cors": "^3.0.10"}, "2022-06-01"),
    Recipe("poetry", "site", {"django": "4.1.3", "djangorestframework": "^3.14"}, "2022-12-01"),
    Recipe("poetry", "markup", {"bleach": "^3.1.0", "markdown2": "2.3.8", "pygments": "^2.4"}, "2019-09-01"),
    Recipe("poetry", "cloud", {"botocore": "1.12.200", "rsa": "^4.0"}, "2019-08-15"),
    Recipe("poetry", "client", {"httpx": "^0.18.2", "sqlparse": "~0.4.1"}, "2021-07-01"),
    Recipe("poetry", "editor", {"jedi": "0.13.3", "babel": "^2.6", "httplib2": "0.12.3"}, "2019-05-01"),
    Recipe(
        "cargo",
        "logs",
        {"tracing-subscriber": "0.3", "regex": "=1.5.4"},
        held={"tracing-subscriber": "0.3.3", "thread_local": "1.1.3", "smallvec": "1.6.0"},
    ),
    Recipe(
        "cargo",
        "parallel",
        {"rayon": "=1.5.0"},
        held={"rayon-core": "1.9.0", "crossbeam-deque": "0.8.0", "crossbeam-epoch": "0.9.5"},
    ),
    Recipe("cargo", "server", {"tokio": "1.8", "http": "0.2"}, held={"tokio": "1.8.0", "bytes": "1.0.1"}),
    Recipe("cargo", "dates", {"chrono": "=0.4.19", "shlex": "1.0"}, held={"shlex": "1.1.0"}),
    Recipe("cargo", "files", {"tempfile": "=3.3.0", "tar": "0.4"}, held={"tar": "0.4.35"}),
    Recipe("cargo", "links", {"url": "2.2", "base64": "0.5"}, held={"url": "2.2.2", "base64": "0.5.1"}),
    Recipe("cargo", "cache", {"parking_lot": "0.10", "lru": "0.6"}, held={"smallvec": "1.4.0"}),
]
