ranvier_test(ir ranvier_test_tensors)
