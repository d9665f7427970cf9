#include "ptx/table.h"

#include "ptx/text.h"

namespace weft::port::ptx {
namespace {

using Rows = std::vector<Row>;
using Text = const std::string;

constexpr const char* kIntegers = "u16|u32|u64|s16|s32|s64";
constexpr const char* kBitTypes = "b16|b32|b64";
constexpr const char* kUnary = "=T T";
constexpr const char* kBinary = "=T T T";
constexpr const char* kTernary = "=T T T T";

// A name such as "min|max" adds a row for each.
void add(Rows& table, const Rows& more) {
  for (const Row& row : more) {
    for (const std::string& name : split(row.name, '|')) {
      table.push_back(row);
      table.back().name = name;
    }
  }
}

Rows integer_rows() {
  Text words = "u32|s32|u64|s64";
  Text narrow = "u16|u32|s16|s32";
  return {
      {"add|sub|div|rem|min|max", kIntegers, kBinary},
      {"add|min|max", "u16x2|s16x2", kBinary},
      {"add|sub", "sat s32", kBinary},
      {"min|max", "relu s32|s16x2", kBinary},
      {"mul", Text("hi|lo ") + kIntegers, kBinary},
      {"mul", "wide " + narrow, "=wide T T"},
      {"mad", Text("hi|lo ") + kIntegers, kTernary},
      {"mad", "wide " + narrow, "=wide T T wide"},
      {"mad|mad24", "hi sat s32", kTernary},
      {"mul24", "hi|lo u32|s32", kBinary},
      {"mad24", "hi|lo u32|s32", kTernary},
      {"sad", kIntegers, kTernary},
      {"abs|neg", "s16|s32|s64", kUnary},
      {"dp4a", "u32|s32 u32|s32", "=b32 T U b32"},
      {"dp2a", "hi|lo u32|s32 u32|s32", "=b32 T U b32"},
      {"add|sub", "cc " + words, kBinary, kWritesCarry},
      {"addc|subc", "[cc] " + words, kBinary, kReadsCarry | kWritesCarry},
      {"mad", "hi|lo cc " + words, kTernary, kWritesCarry},
      {"madc", "hi|lo [cc] " + words, kTernary, kReadsCarry | kWritesCarry},
  };
}

Rows bit_rows() {
  Text logical = Text("pred|") + kBitTypes;
  return {
      {"and", logical, kBinary, 0, "bit_and"},
      {"or", logical, kBinary, 0, "bit_or"},
      {"xor", logical, kBinary, 0, "bit_xor"},
      {"not", logical, kUnary, 0, "bit_not"},
      {"cnot", kBitTypes, kUnary},
      {"lop3", "b32", "=T T T T const"},
      {"lop3", "and|or b32", "=T|pred T T T const pred"},
      {"popc|clz", "b32|b64", "=u32 T"},
      {"brev", "b32|b64", kUnary},
      {"bfind", "[shiftamt] u32|s32|u64|s64", "=u32 T"},
      {"fns", "b32", kTernary},
      {"shl", kBitTypes, "=T T u32"},
      {"shr", Text(kBitTypes) + "|" + kIntegers, "=T T u32"},
      {"shf", "l|r clamp|wrap b32", kTernary},
      {"bmsk", "clamp|wrap b32", kBinary},
      {"szext", "clamp|wrap u32|s32", kBinary},
      {"bfe", "u32|s32|u64|s64", "=T T u32 u32"},
      {"bfi", "b32|b64", "=T T T u32 u32"},
      {"prmt", "b32 [f4e|b4e|rc8|ecl|ecr|rc16]", kTernary},
  };
}

Rows float_rows() {
  Text modes = "rn|rz|rm|rp";
  return {
      {"add|sub|mul", "[" + modes + "] [ftz] [sat] f32", kBinary},
      {"add|sub|mul", "[" + modes + "] f64", kBinary},
      {"add|sub|mul", "[rn] [ftz] [sat] f16|f16x2", kBinary},
      {"add|sub|mul", "[rn] bf16|bf16x2", kBinary},
      {"fma|mad", modes + " [ftz] [sat] f32", kTernary, 0, "fma"},
      {"fma|mad", modes + " f64", kTernary, 0, "fma"},
      {"fma", "rn [ftz] [sat|relu] f16|f16x2", kTernary},
      {"fma", "rn [relu] bf16|bf16x2", kTernary},
      {"div", "approx|full|" + modes + " [ftz] f32", kBinary},
      {"div", modes + " f64", kBinary},
      {"rcp|sqrt", "approx|" + modes + " [ftz] f32", kUnary},
      {"rcp|sqrt", modes + " f64", kUnary},
      {"rcp", "approx ftz f64", kUnary},
      {"rsqrt", "approx [ftz] f32|f64", kUnary},
      {"sin|cos|lg2|ex2", "approx [ftz] f32", kUnary},
      {"ex2", "approx f16|f16x2", kUnary},
      {"ex2", "approx ftz bf16|bf16x2", kUnary},
      {"tanh", "approx f32|f16|f16x2|bf16|bf16x2", kUnary},
      {"abs|neg", "[ftz] f32|f16|f16x2", kUnary},
      {"abs|neg", "f64|bf16|bf16x2", kUnary},
      {"min|max", "[ftz] [NaN] f32|f16|f16x2", kBinary},
      {"min|max", "[ftz] [NaN] xorsign abs f32|f16|f16x2", kBinary},
      {"min|max", "[NaN] bf16|bf16x2", kBinary},
      {"min|max", "[NaN] xorsign abs bf16|bf16x2", kBinary},
      {"min|max", "f64", kBinary},
      {"copysign", "f32|f64", kBinary},
      {"testp", "finite|infinite|number|notanumber|normal|subnormal f32|f64", "=pred T"},
  };
}

Rows comparison_rows() {
  Text orders = "eq|ne|lt|le|gt|ge";
  Text floats = orders + "|equ|neu|ltu|leu|gtu|geu|num|nan";
  Text results = "u16|s16|u32|s32|f16|bf16|f32";
  Text any = Text(kBitTypes) + "|" + kIntegers + "|f32|f64";
  Rows table = {
      {"selp", any, "=T T T pred"},
      {"slct", any + " s32", "=T T T U"},
      {"slct", "[ftz] " + any + " f32", "=T T T U"},
  };
  const auto compare = [&](Text& relations, Text& to, Text& from) {
    table.push_back({"setp", relations + " " + from, "=pred|pred T T"});
    table.push_back({"setp", relations + " and|or|xor " + from, "=pred|pred T T pred"});
    table.push_back({"set", relations + " " + to + " " + from, "=T U U"});
    table.push_back({"set", relations + " and|or|xor " + to + " " + from, "=T U U pred"});
  };
  compare("eq|ne", results, kBitTypes);
  compare(orders, results, "s16|s32|s64");
  compare(orders + "|lo|ls|hi|hs", results, "u16|u32|u64");
  compare(floats + " [ftz]", results, "f16|f32");
  compare(floats, results, "bf16|f64");
  compare(floats + " [ftz]", "u32|s32|f16x2", "f16x2");
  compare(floats, "u32|s32|bf16x2", "bf16x2");
  return table;
}

Rows conversion_rows() {
  Text integers = Text("u8|s8|") + kIntegers;
  Text floats = "f16|bf16|f32|f64";
  Text modes = "rn|rz|rm|rp";
  Text whole = "rni|rzi|rmi|rpi";
  Text bytes = "e4m3x2|e5m2x2";
  Text moved = Text("pred|") + kBitTypes + "|b128|" + kIntegers + "|f32|f64";
  return {
      {"mov", moved, kUnary},
      {"mov", "b16|b32|b64|b128", "=T {2}half", 0, "pack"},
      {"mov", "b32|b64|b128", "=T {4}quarter", 0, "pack"},
      {"mov", "b16|b32|b64|b128", "={2}half T", 0, "unpack2"},
      {"mov", "b32|b64|b128", "={4}quarter T", 0, "unpack4"},
      {"cvt", "[sat] " + integers + " " + integers, "=T U", kWiderRegisters},
      {"cvt", whole + " [ftz] [sat] " + integers + " " + floats, "=T U", kWiderRegisters},
      {"cvt", modes + " [ftz] [sat] " + floats + " " + integers, "=T U", kWiderRegisters},
      {"cvt", "[" + modes + "|" + whole + "] [ftz] [sat] " + floats + " " + floats, "=T U",
       kWiderRegisters},
      {"cvt", "rn|rz [relu] [satfinite] f16|bf16|tf32 f32", "=T U"},
      {"cvt", "rna [satfinite] tf32 f32", "=T U"},
      {"cvt", "rn|rz [relu] [satfinite] f16x2|bf16x2 f32", "=T U U"},
      {"cvt", "rn satfinite [relu] " + bytes + " f32", "=T U U"},
      {"cvt", "rn satfinite [relu] " + bytes + " f16x2", "=T U"},
      {"cvt", "rn [relu] f16x2 " + bytes, "=T U"},
      {"cvt.pack", "sat u16|s16 s32", "=b32 U U"},
      {"cvt.pack", "sat u8|s8|u4|s4|u2|s2 s32 b32", "=b32 U U V"},
  };
}

constexpr const char* kScopes = "cta|cluster|gpu|sys";
constexpr const char* kShared = "shared|shared::cta|shared::cluster";

Rows memory_rows() {
  Text types = Text(" [v2|v4] b8|u8|s8|") + kBitTypes + "|" + kIntegers + "|f32|f64";
  Text spaces = Text("global|") + kShared;
  Text evict =
      "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate";
  Text sizes = " [L2::64B|L2::128B|L2::256B]";
  Text hint = " [L2::cache_hint]";
  Text load = "[weak|volatile] [" + spaces + "|local|const] [ca|cg|cs|lu|cv|" + evict + "]" + hint;
  Text store = "[weak|volatile] [" + spaces + "|local] [wb|cg|cs|wt|" + evict + "]" + hint;
  Text ordered = Text(kScopes) + " [mmio] [" + spaces + "] [" + evict + "]" + hint;
  Text once = "global nc [ca|cg|cs|" + evict + "]" + hint + sizes;
  Text copy = "ca|cg shared|shared::cta global" + hint + sizes;
  Text policy = "L2::evict_last|L2::evict_normal|L2::evict_first|L2::evict_unchanged";
  Text nothing = "no_effect";
  constexpr unsigned kAccess = kWiderRegisters | kMayPoll;
  return {
      {"ld", load + sizes + types, "={v}T [a]", kAccess},
      {"ld", load + sizes + " b128", "=T [a]", kMayPoll},
      {"ld", once + types, "={v}T [a]", kWiderRegisters},
      {"ld", once + " b128", "=T [a]"},
      {"ld", "relaxed|acquire " + ordered + sizes + types, "={v}T [a]", kWiderRegisters},
      {"ldu", "[global]" + types, "={v}T [a]", kWiderRegisters, "ld"},
      {"st", store + types, "[a] {v}T", kAccess},
      {"st", store + " b128", "[a] T", kMayPoll},
      {"st", "relaxed|release " + ordered + types, "[a] {v}T", kWiderRegisters},
      {"cp.async", copy, "[a] [global] const u32?"},
      {"cp.async", copy, "[a] [global] const pred", 0, "cp_async_unless"},
      {"cp.async.commit_group|cp.async.wait_all", "", "", 0, nothing},
      {"cp.async.wait_group", "", "const", 0, nothing},
      {"cp.async.bulk.prefetch", "L2 global" + hint, "[a] u32", 0, nothing},
      {"prefetch", "[global|local] L1|L2|L2::evict_last|L2::evict_normal", "[a]", 0, nothing},
      {"prefetchu", "L1", "[a]", 0, nothing},
      {"applypriority", "[global] L2::evict_normal", "[a] const", 0, nothing},
      {"discard", "[global] L2", "[a] const", 0, nothing},
      {"createpolicy", "fractional " + policy + " [L2::evict_first|L2::evict_unchanged] b64",
       "=T f32?"},
      {"cvta", "[to] " + spaces + "|local|const u64", kUnary},
      {"isspacep", spaces, "=pred u64", 0, "",
       "on SYCL, a local address may pass for a shared or a global one"},
      {"fence", Text("[sc|acq_rel|acquire|release] ") + kScopes, ""},
      {"membar", "cta|gl|sys", ""},
  };
}

Rows atomic_rows() {
  Text place = Text(" [") + kScopes + "] [global|" + kShared + "] [L2::cache_hint] ";
  Text vector_place = Text(" [") + kScopes + "] [global] [L2::cache_hint] ";
  Text any_order = "[relaxed|acquire|release|acq_rel]";
  Rows table;
  const auto both = [&](Text& modifiers, Text& operand) {
    table.push_back({"atom", any_order + modifiers, "=" + operand + " [a] " + operand});
    table.push_back({"red", "[relaxed|release]" + modifiers, "[a] " + operand});
  };
  both(place + "and|or|xor b32|b64", "T");
  both(place + "add u32|s32|u64|f32|f64", "T");
  both(place + "add noftz f16|f16x2|bf16|bf16x2", "T");
  both(place + "min|max u32|s32|u64|s64", "T");
  both(place + "inc|dec u32", "T");
  both(vector_place + "add v2|v4 f32", "{v}T");
  both(vector_place + "add|min|max noftz v2|v4|v8 f16|bf16", "{v}T");
  both(vector_place + "add|min|max noftz v2|v4 f16x2|bf16x2", "{v}T");
  table.push_back({"atom", any_order + place + "exch b32|b64", "=T [a] T"});
  table.push_back({"atom", any_order + place + "cas b16|b32|b64", "=T [a] T T"});
  return table;
}

Rows barrier_rows() {
  Text counted = "a barrier with a thread count traps unless that is the whole block";
  Rows table;
  for (Text name : {"bar", "barrier"}) {
    Text whole = name == "bar" ? "[cta] " : "[cta] [aligned] ";
    table.push_back({name, whole + "sync", "u32", kBlockBarrier, "bar"});
    table.push_back({name, whole + "sync", "u32 u32", kBlockBarrier, "bar", counted});
    for (Text reduction : {"red popc u32", "red and|or pred"}) {
      table.push_back({name, whole + reduction, "=T u32 pred", kBlockBarrier, "bar_red"});
      table.push_back(
          {name, whole + reduction, "=T u32 u32 pred", kBlockBarrier, "bar_red", counted});
    }
  }
  return table;
}

Rows warp_and_control_rows() {
  return {
      {"bar.warp.sync", "", "b32"},
      {"shfl", "sync up|down|bfly|idx b32", "=T|pred T T T b32", kNeeds32Lanes},
      {"vote", "sync all|any|uni pred", "=T pred b32", kNeeds32Lanes},
      {"vote", "sync ballot b32", "=T pred b32", kNeeds32Lanes},
      {"match", "any sync b32|b64", "=b32 T b32", kNeeds32Lanes},
      {"match", "all sync b32|b64", "=b32|pred T b32", kNeeds32Lanes},
      {"redux", "sync add|min|max u32|s32", "=T T b32", kNeeds32Lanes},
      {"redux", "sync and|or|xor b32", "=T T b32", kNeeds32Lanes},
      {"elect", "sync", "=u32|pred b32", kNeeds32Lanes},
      {"activemask", "b32", "=T", kNeeds32Lanes},
      {"bra", "[uni]", "label", kBranch},
      {"brx.idx", "[uni]", "u32 label", kBranch},
      {"nanosleep", "u32", "T", 0, "no_effect"},
      {"griddepcontrol", "launch_dependents|wait", "", 0, "no_effect"},
      {"pmevent", "[mask]", "const", 0, "no_effect"},
      {"trap|brkpt", "", "", 0, "trap"},
  };
}

Rows matrix_rows() {
  Text moved = "sync aligned m8n8 x1|x2|x4 [trans] [shared|shared::cta] b16";
  Rows table = {
      {"ldmatrix", moved, "={v}b32 [a]", kNeeds32Lanes},
      {"stmatrix", moved, "[a] {v}b32", kNeeds32Lanes},
      {"movmatrix", "sync aligned m8n8 trans b16", "=b32 b32", kNeeds32Lanes},
  };
  // The numbers are the registers of A, B and C.
  const auto mma = [&](Text& shape, Text& types, int a, int b, int c) {
    Text factor = types.starts_with("f64") ? "f64" : "b32";
    Text total = types.starts_with("f32") ? "f32" : factor;
    const auto group = [](int count, Text& type) {
      return "{" + std::to_string(count) + "}" + type;
    };
    const Words groups = {group(c, total), group(a, factor), group(b, factor), group(c, total)};
    table.push_back({"mma", "sync aligned " + shape + " row col " + types, "=" + join(groups, " "),
                     kNeeds32Lanes});
  };
  mma("m16n8k8", "f16 f16 f16 f16", 2, 1, 2);
  mma("m16n8k16", "f16 f16 f16 f16", 4, 2, 2);
  for (const char* types : {"f32 f16 f16 f32", "f32 bf16 bf16 f32"}) {
    mma("m16n8k8", types, 2, 1, 4);
    mma("m16n8k16", types, 4, 2, 4);
  }
  mma("m16n8k4", "f32 tf32 tf32 f32", 2, 1, 4);
  mma("m16n8k8", "f32 tf32 tf32 f32", 4, 2, 4);
  mma("m16n8k16", "f16 e4m3|e5m2 e4m3|e5m2 f16", 2, 1, 2);
  mma("m16n8k32", "f16 e4m3|e5m2 e4m3|e5m2 f16", 4, 2, 2);
  mma("m16n8k16", "f32 e4m3|e5m2 e4m3|e5m2 f32", 2, 1, 4);
  mma("m16n8k32", "f32 e4m3|e5m2 e4m3|e5m2 f32", 4, 2, 4);
  mma("m16n8k16", "f64 f64 f64 f64 [rn]", 8, 4, 4);
  const auto three_shapes = [&](int depth, Text& types) {
    mma("m8n8k" + std::to_string(depth), types, 1, 1, 2);
    mma("m16n8k" + std::to_string(depth), types, 2, 1, 4);
    mma("m16n8k" + std::to_string(2 * depth), types, 4, 2, 4);
  };
  three_shapes(4, "f64 f64 f64 f64 [rn]");
  three_shapes(16, "[satfinite] s32 u8|s8 u8|s8 s32");
  three_shapes(32, "[satfinite] s32 u4|s4 u4|s4 s32");
  three_shapes(128, "s32 b1 b1 s32 and|xor popc");
  return table;
}

Rows video_rows() {
  Text two = "u32|s32 u32|s32 ";
  Text three = two + "u32|s32 ";
  Text relations = "eq|ne|lt|le|gt|ge ";
  Rows table;
  const auto scalar = [&](Text& names, Text& modifiers) {
    table.push_back({names, modifiers, "=part part part b32?", kSelectors});
    table.push_back({names, modifiers + " add|min|max", "=b32 part part b32", kSelectors});
  };
  scalar("vadd|vsub|vabsdiff|vmin|vmax", three + "[sat]");
  scalar("vshl|vshr", two + "u32 [sat] clamp|wrap");
  scalar("vset", two + "eq|ne|lt|le|gt|ge");
  Text halves = "=halves halves halves b32";
  Text bytes = "=bytes bytes bytes b32";
  add(table,
      {
          {"vmad", three + "[sat] [shr7|shr15]", "=b32 -part -part -b32", kSelectors},
          {"vmad", three + "po [sat] [shr7|shr15]", "=b32 part part b32", kSelectors},
          {"vadd2|vsub2|vavrg2|vabsdiff2|vmin2|vmax2", three + "[sat|add]", halves, kSelectors},
          {"vadd4|vsub4|vavrg4|vabsdiff4|vmin4|vmax4", three + "[sat|add]", bytes, kSelectors},
          {"vset2", two + relations + "[add]", halves, kSelectors},
          {"vset4", two + relations + "[add]", bytes, kSelectors},
      });
  return table;
}

}  // namespace

const std::vector<Row>& rows() {
  static const Rows table = [] {
    Rows all;
    for (const auto family :
         {integer_rows, bit_rows, float_rows, comparison_rows, conversion_rows, memory_rows,
          atomic_rows, barrier_rows, warp_and_control_rows, matrix_rows, video_rows}) {
      add(all, family());
    }
    return all;
  }();
  return table;
}

const std::vector<Refusal>& refusals() {
  static const std::vector<Refusal> table = [] {
    std::vector<Refusal> all;
    const auto refuse = [&](const char* forms, const char* reason, const char* remedy) {
      for (const std::string& words : split(forms, ' ')) all.push_back({words, reason, remedy});
    };
    refuse("atom.b128 ld.relaxed.b128 ld.acquire.b128 st.relaxed.b128 st.release.b128",
           "the targets have no 128-bit atomics", "use 64-bit words, or a lock");
    refuse("bar.arrive barrier.arrive mbarrier", "the targets have only whole-block barriers",
           "make every thread reach the same __syncthreads()");
    refuse("exit ret", "a thread cannot be ended from inside a statement", "return in C++");
    refuse("isspacep.local isspacep.const", "SYCL cannot tell these spaces from the others",
           "pass the space as a template argument");
    refuse("call", "PTX functions are not migrated", "call the function from C++");
    refuse("ld.param st.param", "parameters have no PTX names here",
           "pass the value as an operand");
    refuse(
        "wgmma tcgen05 setmaxnreg tensormap multimem mapa getctarank barrier.cluster "
        "fence.proxy st.async red.async cp.reduce cp.async.bulk cp.async.mbarrier",
        "it needs hardware of sm_90 or later",
        "guard it with __CUDA_ARCH__ >= 900, and give a path for sm_80");
    refuse("mma.sp mma.sp::ordered_metadata", "sparse products are not migrated",
           "expand the sparse operand, and use a dense mma");
    refuse("mma.m8n8k4.f16", "Volta's layout in quads of lanes is not migrated",
           "use the shape m16n8k8 or m16n8k16");
    refuse("wmma", "its register layout is unspecified", "use nvcuda::wmma, or mma.sync");
    refuse("tex tld4 txq suld sust sured suq", "textures and surfaces are not migrated",
           "use global memory");
    return all;
  }();
  return table;
}

const std::vector<SpecialRegister>& special_registers() {
  constexpr const char* kOneProcessor = "every block sees one multiprocessor, number 0";
  constexpr const char* kTicks = "it counts the target's clock ticks, not nanoseconds";
  static const std::vector<SpecialRegister> table = {
      {"%tid", 32, "weft_ptx::tid()", true},
      {"%ntid", 32, "weft_ptx::ntid()", true},
      {"%ctaid", 32, "weft_ptx::ctaid()", true},
      {"%nctaid", 32, "weft_ptx::nctaid()", true},
      {"%laneid", 32, "weft_ptx::laneid()"},
      {"%warpid", 32, "weft_ptx::warpid()"},
      {"%nwarpid", 32, "weft_ptx::nwarpid()"},
      {"%lanemask_eq", 32, "weft_ptx::lanemask_eq()"},
      {"%lanemask_lt", 32, "weft_ptx::lanemask_lt()"},
      {"%lanemask_le", 32, "weft_ptx::lanemask_le()"},
      {"%lanemask_gt", 32, "weft_ptx::lanemask_gt()"},
      {"%lanemask_ge", 32, "weft_ptx::lanemask_ge()"},
      {"%dynamic_smem_size", 32, "weft_ptx::dynamic_smem_size()"},
      {"%clock", 32, "weft_port::clock_ticks()"},
      {"%clock64", 64, "weft_port::clock_ticks()"},
      {"%globaltimer", 64, "weft_port::clock_ticks()", false, kTicks},
      {"%globaltimer_lo", 32, "weft_port::clock_ticks()", false, kTicks},
      {"%smid", 32, "0", false, kOneProcessor},
      {"%nsmid", 32, "1", false, kOneProcessor},
      {"WARP_SZ", 0, "weft_port::warp_size()"},
  };
  return table;
}

}  // namespace weft::port::ptx
