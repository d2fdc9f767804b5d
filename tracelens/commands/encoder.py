import click


@click.command("install-encoder")
@click.option("--optional", is_flag=True, help="Exit with 0 even if the hub cannot be reached.")
def install_encoder(optional: bool) -> None:
    """Download the 23 MB sentence encoder that helps with flagged and suspicious traces.

    It comes from Hugging Face, and goes to TRACELENS_ENCODER if that is set. TraceLens works without it.
    """
    from detection.readers import encoder

    if encoder.is_installed():
        return
    try:
        encoder.install()
    except Exception as error:  # The hub's client raises its own errors, its HTTP library's and the system's.
        reason = str(error).partition("\n")[0]
        click.echo(f"The encoder was not installed, so words alone will be compared: {reason}", err=True)
        raise SystemExit(0 if optional else 1) from error
    click.echo(f"The encoder is in {encoder.folder()}.", err=True)
