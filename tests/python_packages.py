"""A real venv with small Python packages, and what to ask of a report about it."""

from frameworks import Frameworks


class Packages(Frameworks):
    """A real venv, with packages that are only Python."""

    def package(self, package, code="", *, requires=(), site=None, **files):
        name, version = package.split()
        module, site = name.removesuffix("-cu12").replace("-", "_"), site or self.path
        paths = [
            self.shop.write(site / module / f"{stem}.py", source + "\n")
            for stem, source in {"__init__": code, **files}.items()
        ]
        own, self.path = self.path, site
        record = self.add(package, *paths, requires=requires)
        self.shop.write(record / "WHEEL", "Tag: py3-none-any\n")
        self.path = own
        return record

    def editable(self, package, directory, code, requires=()):
        name = package.split()[0]
        self.shop.write(directory / name / "__init__.py", code + "\n")
        link = self.shop.write(self.path / f"__editable__.{name}.pth", f"{directory}\n")
        record = self.add(package, link, requires=requires)
        self.shop.write(record / "direct_url.json", '{"dir_info": {"editable": true}}')

    def running(self, code):
        return self.python, self.shop.write("project/train.py", code + "\n")

    @property
    def active(self):
        return {"VIRTUAL_ENV": self.prefix, "PATH": f"{self.prefix}/bin:/usr/bin:/bin"}


def make_site(shop):
    shop.environment["PYTHONDONTWRITEBYTECODE"] = "1"
    shop.link("venv/bin/python3", "python")
    site = Packages(shop)
    shop.write("venv/pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = false\n")
    return site


def diagnose(shop, code, *command, **options):
    """A bundle must give the same cause, since it has only a part of the output."""
    report = shop.diagnose(code, *command, **options)
    sent = shop.report("report", shop.write("sent.json", shop.cudatrace("bundle").stdout))
    assert sent.codes == report.codes == [code] and report["failure"]["related"]
    return report


def assert_nothing_blamed(report):
    assert report.codes == [] and report["verdict"] in ("unknown", "program-error"), report.first


def evidence(report):
    return "\n".join(report.first["evidence"])


def installs(report):
    return report.fix["packages"]["install"]
