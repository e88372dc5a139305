ranvier_layer(plan ranvier_ir)
