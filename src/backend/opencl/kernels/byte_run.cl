// 32 activations in 8 bits, in the order of the weights' quads.
typedef struct {
  uint quads[8];
  float scale;
  int sums[2];  // Of each half's codes.
  int padding;
} ByteRun;
