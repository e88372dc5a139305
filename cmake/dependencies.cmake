find_package(Threads REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(hwy 1.0 REQUIRED)
