"""A self-checking job in plain Python, for machines with no GPU. protocol.py lists its commands."""

import protocol

PERIOD = 4
CHAIN_STARTS = 300


def chain_length(number: int) -> int:
    length = 0
    while number != 1:
        number = 3 * number + 1 if number % 2 else number // 2
        length += 1
    return length


def weighted_lengths(phase: int) -> int:
    return sum((start + phase) * chain_length(start) for start in range(1, CHAIN_STARTS))


def main() -> None:
    options = protocol.argument_parser(__doc__).parse_args()
    expected = [weighted_lengths(phase) for phase in range(PERIOD)]

    def step(index: int) -> None:
        if weighted_lengths(index % PERIOD) != expected[index % PERIOD]:
            raise protocol.WrongOutputError(index)

    protocol.serve([step], options, {})


if __name__ == "__main__":
    main()
