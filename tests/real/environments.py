"""Makes environments of real packages. The tests that use it need the `installers` fixture."""

OF_NO_GPU = {"no-driver", "no-device"}


def sh(shop, line, **options):
    done = shop.run("sh", "-c", line, timeout=1800, **options)
    assert done.returncode == 0, (line, done.stdout[-2000:], done.stderr[-2000:])
    return done.stdout


def venv(shop, packages, over="", without="", maker="uv venv"):
    """`over` is installed with no regard for pins."""
    sh(shop, f"{maker} env && uv pip install --python env {packages}")
    if over:
        sh(shop, f"uv pip install --python env --no-deps {over}")
    if without:
        sh(shop, f"uv pip uninstall --python env {without}")
    return shop / "env"
