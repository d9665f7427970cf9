// Group in gpu/matrix/product.h: consecutive slots that one expert takes.
typedef struct {
  int expert;
  int first;
  int tokens;
} Group;
