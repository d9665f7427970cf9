// The one file that looks inside XGrammar, whose version dependencies.txt pins.

#include "grammar/tables.h"

#include <compiled_grammar_impl.h>
#include <grammar_impl.h>

#include "grammar/packing.h"

namespace weft {
namespace {

using Indices = std::vector<int32_t>;
using TokenMask = xgrammar::AdaptiveTokenMask;

// Each rule's automaton is a start and some ends in the complete one.
void pack_grammar(xgrammar::Grammar& grammar, Packer& packer) {
  const auto rules = std::exchange(grammar->per_rule_fsms, {});
  grammar->optimized = false;  // Or the reader would insist on them.
  packer.put_list(grammar.SerializeJSON());
  for (const auto& rule : rules) {
    packer.put<int>(rule->GetFsm().GetStart());
    packer.put_list(rule->GetFsm().GetEnds());
    packer.put<int>(rule->GetEdgeNum());
    packer.put<int>(rule->GetNodeNum());
  }
}

xgrammar::Grammar unpack_grammar(Unpacker& unpacker) {
  auto grammar = std::get<0>(xgrammar::Grammar::DeserializeJSON(unpacker.get_list<std::string>()));
  for (int rule = 0; rule < grammar->NumRules(); ++rule) {
    const int start = unpacker.get<int>();
    const xgrammar::CompactFSMWithStartEnd automaton(grammar->complete_fsm, start,
                                                     unpacker.get_list<Indices>());
    const int edges = unpacker.get<int>();
    const int nodes = unpacker.get<int>();
    grammar->per_rule_fsms.emplace_back(std::in_place, automaton, edges, nodes);
  }
  grammar->optimized = true;
  return grammar;
}

void pack_mask(const TokenMask& mask, Packer& packer) {
  packer.put(mask.store_type);
  packer.put_list(mask.accepted_indices);
  packer.put_list(mask.rejected_indices);
  packer.put_list(mask.uncertain_indices);
  if (mask.store_type != TokenMask::StoreType::kAcceptedBitset) return;
  const int size = mask.accepted_bitset.Size();
  std::vector<uint32_t> words(xgrammar::DynamicBitset::GetBufferSize(size));
  xgrammar::DynamicBitset view(size, words.data());
  view |= mask.accepted_bitset;
  packer.put_list(words);
}

TokenMask unpack_mask(Unpacker& unpacker, int vocabulary) {
  TokenMask mask;
  mask.store_type = unpacker.get<TokenMask::StoreType>();
  mask.accepted_indices = unpacker.get_list<Indices>();
  mask.rejected_indices = unpacker.get_list<Indices>();
  mask.uncertain_indices = unpacker.get_list<Indices>();
  if (mask.store_type != TokenMask::StoreType::kAcceptedBitset) return mask;
  auto words = unpacker.get_list<std::vector<uint32_t>>();
  mask.accepted_bitset = xgrammar::DynamicBitset(vocabulary);
  mask.accepted_bitset |= xgrammar::DynamicBitset(vocabulary, words.data());
  return mask;
}

}  // namespace

std::string pack_tables(xgrammar::CompiledGrammar compiled) {
  Packer packer;
  pack_grammar(compiled->grammar, packer);
  for (const auto& [state, mask] : compiled->adaptive_token_mask_cache) {
    packer.put(state);
    pack_mask(mask, packer);
  }
  return packer.take();
}

GrammarTables unpack_tables(std::string_view bytes, const xgrammar::TokenizerInfo& vocabulary) {
  Unpacker unpacker(bytes);
  const auto compiled = std::make_shared<xgrammar::CompiledGrammar::Impl>();
  compiled->tokenizer_info = vocabulary;
  compiled->grammar = unpack_grammar(unpacker);
  size_t memory = bytes.size() - unpacker.rest().size();
  auto& masks = compiled->adaptive_token_mask_cache;
  while (!unpacker.rest().empty()) {
    const auto state = unpacker.get<xgrammar::ParserState>();
    masks.emplace(state, unpack_mask(unpacker, vocabulary.GetVocabSize()));
  }
  xgrammar::PopulateRepeatInteriorBitsets(compiled->grammar, vocabulary, &masks);
  for (const auto& entry : masks) memory += sizeof entry + MemorySize(entry.second);
  return {xgrammar::CompiledGrammar(compiled), memory};
}

}  // namespace weft
