// What every page does.

import { readCharts } from "./charts.js";
import { guideReader } from "./navigation.js";
import { unfoldForPrint } from "./printing.js";
import { searchAndSort } from "./sorting.js";
import { showTips } from "./tips.js";

showTips();
readCharts();
searchAndSort();
guideReader();
unfoldForPrint();
