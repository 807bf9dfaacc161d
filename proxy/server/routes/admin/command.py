"""The `ctxmode` command as it has to be typed to reach this server's data."""

import shlex
import shutil
import sys
import sysconfig

from fastapi import APIRouter

from proxy.server.site import TheApp
from proxy.settings import Settings

router = APIRouter()


@router.get("/demo-command")
def demo_command(app: TheApp) -> str:
    # By its whole path, as a new terminal knows nothing of a virtual environment.
    script = shutil.which("ctxmode", path=sysconfig.get_path("scripts"))
    words = [*([script] if script else [sys.executable, "-m", "proxy"]), "demo"]
    settings = app.settings
    if settings.config:
        words += ["--config", str(settings.config.resolve())]
    if settings.data_dir != Settings.model_fields["data_dir"].default:
        words += ["--data-dir", str(settings.data_dir.resolve())]
    return shlex.join(words)
