"""A person's word on which earlier report a report continues. It overrules every score."""

from pydantic import BaseModel, ConfigDict

from resight.association.assignment import Decision
from resight.association.claims import Claim


class Review(BaseModel):
    model_config = ConfigDict(frozen=True)

    confirmed: Claim | None = None
    rejected: tuple[str, ...] = ()  # candidates that it is not
    continues_none: bool = False
    overruled: tuple[Claim, ...] = ()  # the matcher's, to go back to when the pair scores have expired

    def overrule(self, claims: list[Claim]) -> list[Claim]:
        if self.confirmed or self.continues_none:
            return [self.confirmed] if self.confirmed else []
        return [claim for claim in claims if claim.earlier not in self.rejected]

    def mark(self, decision: Decision) -> Decision:
        if self.confirmed:
            return decision.model_copy(update={"review": "confirmed"})
        if self.continues_none or self.rejected:
            return decision.model_copy(
                update={"review": "rejected" if decision.status == "unmatched" else "narrowed"}
            )
        return decision
