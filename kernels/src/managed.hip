// A variable that the host and the device share.

__managed__ int shared_count = 5;

extern "C" __global__ void double_count() { shared_count *= 2; }
