// Prints each table as it is finished and keeps the JSON file current, so that an interrupted run
// loses only the suite in progress.
#ifndef INNERTILE_BENCH_REPORT_H_
#define INNERTILE_BENCH_REPORT_H_

#include <map>
#include <string>
#include <vector>

#include "measure/table.h"

namespace innertile::bench {

struct Printing {
  bool plans = false;
  size_t worst = 25;  // rows of the ranking
};

class Report {
 public:
  // With no path nothing is saved.
  Report(std::string json_path, Printing printing);

  void NotePeer(const std::string& name, const std::string& version) { peers_[name] = version; }
  void NoteFailure() { failed_ = true; }
  void Add(measure::Table table);

  // Prints the ranking, the machine and the versions.
  void Finish() const;

  [[nodiscard]] bool empty() const { return tables_.empty(); }
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  void Save() const;

  std::string json_path_;
  Printing printing_;
  bool failed_ = false;
  std::map<std::string, std::string> peers_;
  std::vector<measure::Table> tables_;
};

// Prints a saved report as its run printed it.
void PrintSavedReport(const std::string& json_path, Printing printing);

}  // namespace innertile::bench

#endif  // INNERTILE_BENCH_REPORT_H_
