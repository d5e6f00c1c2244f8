"""The methods by which a task function takes examples, is evaluated, and learns."""


class LearningMethods:
    """The part of `TaskFunction` that `endturn.learning` carries out."""
