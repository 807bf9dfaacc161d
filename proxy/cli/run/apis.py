"""The APIs whose base URL a program takes from its environment."""

from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values, find_dotenv

from proxy.cli.run.launch import Launch
from proxy.core.errors import ConfigError
from proxy.text.decoding import decode


@dataclass(frozen=True)
class Api:
    default: str
    """The base URL that is used if no variable is set."""
    variables: tuple[str, ...]
    """The first that is set wins."""
    adds: str = ""
    """What the program itself puts after the base URL."""
    fallback_only: bool = False
    """Set just the last variable, so that the program's own `.env` file can still replace it."""

    def redirect(self, launch: Launch) -> None:
        environment = launch.environment
        given = [name for name in self.variables if environment.get(name)]
        usual = environment[given[0]] if given else self.default
        url = self.stand_in(launch, usual, ", ".join(given))
        names = [*given, self.variables[-1]] if self.fallback_only else self.variables
        environment.update(dict.fromkeys(names, url))

    def check_env_file(self, launch: Launch) -> None:
        """Refuse to guess where a key goes, if a `.env` file names another base URL.

        A variable would win over the file, and send the file's key to the default. But the program
        may never read the file, and then the file must not be given the key either.
        """
        if launch.upstream or any(map(launch.environment.get, self.variables)):
            return
        if not (file := find_dotenv(usecwd=True)):
            return
        values = dotenv_values(stream=StringIO(decode(Path(file).read_bytes(), file)))
        for name in self.variables:
            if (values.get(name) or self.default).rstrip("/") != self.default:
                raise ConfigError(
                    f"{file} sets {name}, and ctxmode cannot tell whether the program reads it. "
                    f"Export {name}, or give the upstream with --upstream URL."
                )

    def stand_in(self, launch: Launch, usual: str, origin: str) -> str:
        """The proxy's URL, in the form in which the program takes this API's."""
        return launch.base_url(usual.rstrip("/") + self.adds, origin).removesuffix(self.adds)


OPENAI_URL = "https://api.openai.com/v1"
ANTHROPIC = Api("https://api.anthropic.com", ("ANTHROPIC_BASE_URL",), adds="/v1")
