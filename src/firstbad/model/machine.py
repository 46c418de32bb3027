"""The kind of machine that a result belongs to."""

from functools import cache

from pydantic import BaseModel, ConfigDict

from firstbad.files import slug


class Machine(BaseModel):
    """A kind of machine. Verdicts of different kinds are never merged."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    platform: str
    os: str
    chip: str
    gpu: str = ""
    virtual_gpu: bool = False

    @property
    def id(self) -> str:
        return _machine_id(self)

    @property
    def title(self) -> str:
        gpu = "virtual GPU" if self.virtual_gpu else f"GPU {self.gpu}" if self.gpu else "no GPU"
        return f"{self.platform}, {self.chip}, {gpu}, {self.os}"


@cache
def _machine_id(machine: Machine) -> str:
    return slug(f"{machine.platform} {machine.chip}", machine.model_dump())
