from diffstat._typing import Array, Indices

class Regressor:
    def __init__(
        self,
        X: Array,
        shift: Array,
        observed: Array,
        directions: Array,
        labels: Array,
        paired: bool,
        out: Array,
    ) -> None: ...
    def without_covariates(self) -> None: ...
    def with_covariates(self, order: Indices, starts: Indices) -> None: ...
