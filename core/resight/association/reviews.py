"""Applying a person's review of a decision. A review overrules every score."""

from pydantic import BaseModel, ConfigDict

from resight.association.assignment import Decision
from resight.association.claims import Claim


class Review(BaseModel):
    """What a person has said about which earlier report a report continues."""

    model_config = ConfigDict(frozen=True)

    confirmed: Claim | None = None
    rejected: tuple[str, ...] = ()  # the ids of candidates that are other vehicles
    continues_none: bool = False
    overruled: tuple[Claim, ...] = ()  # the matcher's claims, to go back to once the pair scores have expired

    def says_same_as(self, other: "Review") -> bool:
        """Whether the two hold the same verdicts."""
        return self.model_dump(exclude={"overruled"}) == other.model_dump(exclude={"overruled"})

    def overrule(self, claims: list[Claim]) -> list[Claim]:
        """Return the claims that the report has after this review, given those that the matcher made."""
        if self.confirmed:
            return [self.confirmed]
        if self.continues_none:
            return []
        return [claim for claim in claims if claim.earlier not in self.rejected]

    def mark(self, decision: Decision) -> Decision:
        """Return the report's decision with its `review` field filled in."""
        if self.confirmed:
            return decision.model_copy(update={"review": "confirmed"})
        if self.continues_none or self.rejected:
            has_candidate_left = decision.status != "unmatched" or decision.candidates
            label = "narrowed" if has_candidate_left else "rejected"
            return decision.model_copy(update={"review": label})
        return decision
