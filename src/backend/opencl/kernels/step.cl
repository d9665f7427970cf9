// A step and its pages.

// SequenceView in gpu/step_view.h.
typedef struct {
  int first_row;
  int rows;
  int first_position;
  int pages;
  int state;
  int saves;
  int save_count;
} Sequence;

#define PAGE_TOKENS 32
#define PAGE_ALIGNMENT 256

INLINE long page_offset(int page) { return (long)page * PAGE_ALIGNMENT; }
