from bayeslimits.cli.model_options import ModelOptions
def curve(*, options: ModelOptions = ModelOptions()) -> None:
    print(options.build())
