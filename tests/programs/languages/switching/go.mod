module switching

go 1.19
