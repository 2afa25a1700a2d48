"""Loss scaling for fp16, whose range is too narrow for small gradients.

The loss is multiplied before the backward pass, and the gradient divided afterwards. torch's GradScaler
skips a batch whose gradient overflows. Here the batch is computed again with a smaller scale instead, so that
every precision takes the same steps, and every row has its place on the data maps.
"""

LARGEST = 2.0**16
STEPS_BEFORE_GROWTH = 200


class LossScale:
    """Made anew for each epoch, so that a checkpoint need not hold it."""

    def __init__(self) -> None:
        self.value = LARGEST
        self._steady_steps = 0

    def asks_for_retry(self, overflowed: bool) -> bool:
        """Adjust the scale after a backward pass, and say whether to compute the batch again."""
        if overflowed:
            self._steady_steps = 0
            if self.value <= 1:
                return False  # Scaling is not the cause. The loop reports that training has diverged.
            self.value /= 2
            return True
        self._steady_steps += 1
        if self._steady_steps % STEPS_BEFORE_GROWTH == 0:
            self.value = min(2 * self.value, LARGEST)
        return False
