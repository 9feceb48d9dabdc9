"""The extra prompting and checks that `execution.small_model` turns on."""
