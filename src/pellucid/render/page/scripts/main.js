// What every page does.

import { unfoldForPrint } from "./printing.js";
import { searchAndSort } from "./sorting.js";
import { showTips } from "./tips.js";

showTips();
searchAndSort();
unfoldForPrint();
