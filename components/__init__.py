"""What plugs into TFX: the VOC ExampleGen, the mAP metric, the report and the push."""
