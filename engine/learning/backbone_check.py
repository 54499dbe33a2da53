from engine.learning.backbone_folder import check_backbone  # noqa
