ranvier_test(shape ranvier_shape)
