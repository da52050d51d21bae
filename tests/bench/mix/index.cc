// Only ever compiled: templates to keep the compiler busy.
#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

template <typename Key> std::string make_index(std::istream &input)
{
	std::unordered_map<Key, std::vector<int>> places;
	std::ostringstream output;
	Key key;

	for (int place = 0; input >> key; place++)
		places[key].push_back(place);
	std::map<Key, std::vector<int>> sorted(places.begin(), places.end());
	for (auto &entry : sorted) {
		std::stable_sort(entry.second.rbegin(), entry.second.rend());
		output << entry.first << ' ' << entry.second.front() << '\n';
	}
	return output.str();
}

template std::string make_index<std::string>(std::istream &);
template std::string make_index<long>(std::istream &);
