from django.apps import AppConfig


class ReportingConfig(AppConfig):
    name = "tracelens.reporting"

    def ready(self) -> None:
        from forensics.groups import webhooks
        from tracelens.reporting.alerts import channels

        webhooks.announced.connect(channels.announce)
